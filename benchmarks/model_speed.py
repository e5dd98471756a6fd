"""Times a model audit at SDXL's real size and 1024 px, and finds the most memory that it takes.

Usage: python -m benchmarks.model_speed [GIGABYTES]

It needs CUDA. The weights are random, which changes neither time nor memory; the text encoders have
their real widths and three layers. With a number, torch may use only that much of the card.
"""

import os
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import torch
from diffusers import AutoencoderKL, StableDiffusionXLPipeline, UNet2DConditionModel
from transformers import CLIPTextModelWithProjection

from benchmarks import art, model_memory, runs
from coprguard_cli.generators import bases, devices, estimate, samples, suspect, trainers
from coprguard_cli.generators.generator import Generator
from coprguard_cli.generators.metadata import parse
from coprguard_cli.generators.response import Responses
from coprguard_cli.generators.work import Work
from coprguard_cli.jobs.model import originals
from coprguard_cli.progress import silent
from coprguard_cli.training.diffusion import lora
from tests import pipelines

BASE, ADAPTER = Path("runs/sdxl-size/base"), Path("runs/sdxl-size/adapter.safetensors")
COUNT = 2
"""Of paintings, of drawings and of samples. One more of each goes first, and is not timed."""


def build():
    (first, tokenizer), (second, _) = (
        pipelines.clip(width=768),
        pipelines.clip(CLIPTextModelWithProjection, 1280),
    )
    with torch.device(devices.choose()):
        unet = UNet2DConditionModel(sample_size=128, **model_memory.UNET)
    parts = AutoencoderKL(**model_memory.VAE), first, second, tokenizer, tokenizer, unet.half()
    StableDiffusionXLPipeline(*parts, pipelines.sdxl().scheduler).save_pretrained(BASE)
    model = bases.load(str(BASE), devices.Memory(devices.choose()))
    lora.add(model, "kohya", 32)
    for name, weight in model.denoiser.named_parameters():
        if "lora_B" in name:
            torch.nn.init.normal_(weight, std=1e-3)
    lora.save(model, ADAPTER, {})


def timed(work):
    """The seconds for each item, and the share of them that the networks took."""
    inside = []

    def watched(owner, name):
        plain = getattr(owner, name)

        def call(*arguments, **options):
            start, result = time.perf_counter(), plain(*arguments, **options)
            torch.accelerator.synchronize()
            inside.append(time.perf_counter() - start)
            return result

        return patch.object(owner, name, call)

    work(0)
    start = time.perf_counter()
    with (
        watched(Generator, "predict"),
        watched(AutoencoderKL, "encode"),
        watched(AutoencoderKL, "decode"),
    ):
        for number in range(1, COUNT + 1):
            work(number)
    seconds = time.perf_counter() - start
    return {"seconds": round(seconds / COUNT, 2), "in_networks": round(sum(inside) / seconds, 2)}


def measure(pictures):
    loaded, work = suspect.load(ADAPTER, str(BASE), devices.choose()), Work("speed")
    how, figures = samples.plan(loaded.model, parse({})), {}
    for kind, paths in pictures.items():
        found = list(originals.read(paths, silent).values())
        gauge = Responses(loaded, found, "a picture", work, lambda: None)

        def probe(number, gauge=gauge):
            at = trainers.kohya(how.side, gauge.sizes[number])
            return gauge.peak(number, at), gauge.features(number, at)

        figures[kind] = timed(probe)
    figures["sample"] = timed(lambda n: samples.draw(loaded.model, how, ["a"], n + 1, work, silent))
    figures["sample"]["estimate"] = estimate.seconds(loaded.model, how, 1, [estimate.Effort(0, 0)])[
        0
    ]
    return figures | {"peak_gb": round(torch.cuda.max_memory_reserved() / 1e9, 2)}


def main(gigabytes):
    if not ADAPTER.exists():
        build()
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
    free, total = torch.cuda.mem_get_info()
    allowed = gigabytes * 1e9 if gigabytes else free
    torch.cuda.set_per_process_memory_fraction(allowed / total)
    pictures = {kind: art.paths(kind, "held-out")[: COUNT + 1] for kind in ("painting", "cel")}
    with (
        tempfile.TemporaryDirectory() as os.environ["COPRGUARD_HOME"],
        patch.object(torch.cuda, "mem_get_info", lambda *_: (allowed, total)),
    ):
        figures = measure(pictures) | {"card": torch.cuda.get_device_name()}
    print(figures)
    runs.keep("speed", f"sdxl-{gigabytes:g}gb" if gigabytes else "sdxl", figures)


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 0)
