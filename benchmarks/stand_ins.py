"""Trains the small bases on which benchmarks/models.py fine-tunes adapters.

Both draw on SDXL's real autoencoder, and most of their weights lie in transformer blocks. They
learn from paintings, photographs and the tuning half of the illustration, all unmarked.

Usage: python -m benchmarks.stand_ins [unet | flow]...
"""

import sys
from pathlib import Path

import torch
from accelerate import Accelerator
from diffusers import AutoencoderKL
from PIL import Image, ImageOps

from benchmarks import art, pictures
from coprguard_cli.generators import devices
from coprguard_cli.training.diffusion import fit, models
from coprguard_cli.training.diffusion.settings import Settings
from tests import pipelines

FOLDER = Path("runs/stand-ins")
SIDE, STEPS, BATCH, LEARNING_RATE = 256, 2400, 8, 1e-3
SHAPES = {
    "unet": lambda vae: pipelines.sdxl(vae, (32, 96, 192), (1, 1, 3), (1, 1, 3), side=64),
    "flow": lambda vae: pipelines.flux(vae, (1, 3), heads=4, head_width=64),
}

if devices.choose().type == "cpu" and devices.has_bfloat16(devices.choose()):
    # Plain matrix products are then twice as fast as torch's own attention.
    torch.backends.cuda.enable_flash_sdp(False)
    torch.backends.cuda.allow_fp16_bf16_reduction_math_sdp(True)


def base(name):
    """The folder of a stand-in, which is trained if need be."""
    blank, trained = FOLDER / f"{name}-blank", FOLDER / name
    if not trained.exists():
        SHAPES[name](AutoencoderKL.from_pretrained("stabilityai/sdxl-vae")).save_pretrained(blank)
        settings = Settings(str(blank), steps=STEPS, batch=BATCH, learning_rate=LEARNING_RATE)
        model = models.load(settings, 0, devices.choose())
        train(model, list(examples(model)), settings, blank / "checkpoint.pt")
        models.save(model, trained)
    return str(trained)


def examples(model):
    drawings = {kind: art.paths(kind, "tuning") for kind in ("cel", "line", "flat")}
    paintings = sorted(pictures.folder("pretraining").iterdir())
    for kind, paths in {"picture": paintings, **drawings}.items():
        for path in paths:
            image = Image.open(path).convert("RGB")
            square = ImageOps.fit(image, (SIDE, SIDE), Image.Resampling.LANCZOS)
            yield fit.Example([model.encode(square)], model.condition(kind))


def train(model, examples, settings, checkpoint):
    device = model.memory.device
    precision = "bf16" if devices.has_bfloat16(device) else "no"
    accelerator = Accelerator(cpu=device.type == "cpu", mixed_precision=precision)
    fit.fit(model, examples, settings, checkpoint, accelerator, report, cropped=False)


def report(stage, done, total):
    if done % fit.CHECKPOINT_STEPS == 0:
        print(stage, done, "of", total, flush=True)


if __name__ == "__main__":
    for chosen in sys.argv[1:] or SHAPES:
        print(base(chosen))
