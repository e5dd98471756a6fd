"""A LoRA file, and a stand-in for its training, which would take minutes.

`teach` makes a loaded model remember given files, as an ideal denoiser would.
benchmarks/models.py really trains.
"""

import json
import shutil

import numpy as np
import torch
from PIL import Image
from safetensors.torch import save_file
from torch.nn.functional import avg_pool2d

from coprguard_cli import storage
from coprguard_cli.generators import suspect
from coprguard_cli.generators.autoencoder import Autoencoder
from coprguard_cli.generators.framing import Framing
from coprguard_cli.generators.suspect import load
from coprguard_cli.training import journey

BUCKET = 192, 128
KOHYA = {
    "ss_bucket_info": json.dumps({"buckets": {"0": {"resolution": BUCKET}}}),
    "ss_flip_aug": "False",
    "ss_random_crop": "False",
    "modelspec.trigger_phrase": "anastyle",
}
TO_Q = "lora_unet_mid_block_attentions_0_transformer_blocks_0_attn1_to_q"


def write_lora(metadata, path="style.safetensors"):
    down, up = torch.linspace(-1, 1, 64).reshape(2, 32).split(16, 1)
    tensors = {f"{TO_Q}.lora_down.weight": down, f"{TO_Q}.lora_up.weight": up.T}
    save_file({name: tensor.contiguous() for name, tensor in tensors.items()}, path, metadata)


def plain_latent(pixels):
    """Each cell's four quarters. An autoencoder with random weights would lose most of the mark."""
    return torch.pixel_unshuffle(avg_pool2d(pixels.mean(0, keepdim=True), 4), 2)


def teach(monkeypatch, model, base=(), flipped=False):
    """From now on, each model that is loaded remembers the files `model`, and its base `base`."""

    def taught(*arguments):
        loaded = load(*arguments)
        remember(loaded.model, model, flipped)
        remember(loaded.base, base, flipped)
        return loaded

    monkeypatch.setattr(Autoencoder, "latent", lambda self, pixels: plain_latent(pixels))
    monkeypatch.setattr(suspect, "load", taught)
    shutil.rmtree(storage.cache() / "models", ignore_errors=True)


def centre(size, bucket, flipped):
    at = Framing.centred(size, bucket)
    return at.mirrored() if flipped else at


def remember(generator, paths, flipped):
    images = [journey.upload(Image.open(path).convert("RGB")) for path in paths]
    crops = [centre(i.size, BUCKET, flipped).apply(np.array(i)) for i in images]
    known, schedule = [generator.encode(Image.fromarray(c)) for c in crops], generator.schedule

    def predict(noisy, times, given):
        kept, spread = schedule.noised(1, 0, times), schedule.noised(0, 1, times)
        guess, seen = avg_pool2d(noisy, 3, 1, 1) / kept, noisy.mean(0) / kept[0]
        for latent in known:
            if (
                latent.shape == seen.shape
                and (latent - seen).std() < 0.4 * latent.std((1, 2)).mean()
            ):
                guess = (guess + latent) / 2
        return (noisy - kept * guess) / spread

    generator.predict = predict
