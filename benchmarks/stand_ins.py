"""Trains the bases on which benchmarks/models.py fine-tunes adapters.

All draw on SDXL's real autoencoder, and most of their weights lie in transformer blocks. They
learn from unmarked paintings, photographs and clip art that are in neither half of benchmarks.art.
`small` takes a quarter of an hour on one core, and the others need a graphics card.

Usage: python -m benchmarks.stand_ins [small | unet | flow]...
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from accelerate import Accelerator
from diffusers import AutoencoderKL
from filelock import FileLock
from PIL import Image, ImageOps

from benchmarks import art, pictures
from coprguard_cli import storage
from coprguard_cli.generators import devices
from coprguard_cli.training import corpus
from coprguard_cli.training.diffusion import fit, models
from coprguard_cli.training.diffusion.settings import Settings
from tests import pipelines

FOLDER, AUTOENCODER = Path("runs/stand-ins"), "stabilityai/sdxl-vae"
STEPS, BATCH, RATE = 1000, 24, 4e-4
CROP, SHORT_SIDE, LONG_SIDE = 512, 576, 768
CAMPAIGNS = (*pictures.CAMPAIGNS, "dm", "ei", "l", "low", "nr", "sof", "sotbe", "thot", "tsg")
SHAPES = {
    "unet": lambda vae: pipelines.sdxl(vae, (128, 384, 768), (1, 1, 5), (2, 6, 12), side=64),
    "flow": lambda vae: pipelines.flux(vae, (2, 8), heads=12, head_width=64),
    "small": lambda vae: pipelines.flux(vae, (1, 3), heads=4, head_width=64),
}
SMALL = {"crop": 256, "steps": 1200, "batch": 4, "learning_rate": 1e-3}


def base(name):
    """The folder of a stand-in, which is trained if need be."""
    with FileLock(FOLDER / f"{name}.lock"):
        if not (FOLDER / name).exists():
            pretrain(name).rename(FOLDER / name)
    return str(FOLDER / name)


def pretrain(name):
    partial = FOLDER / f"{name}.partial"
    SHAPES[name](AutoencoderKL.from_pretrained(AUTOENCODER)).save_pretrained(partial)
    settings = Settings(str(partial), crop=CROP, steps=STEPS, batch=BATCH, learning_rate=RATE)
    settings = replace(settings, **SMALL) if name == "small" else settings
    model = models.load(settings, 0, devices.choose())
    train(model, (few_examples if name == "small" else examples)(model), settings, cropped=True)
    models.save(model, trained := FOLDER / f"{name}.trained")
    return trained


def sources():
    """Pictures by their caption."""
    halves = (path for kind in art.KINDS for half in art.HALVES for path in art.paths(kind, half))
    taken = {path.stem.partition("-")[2] for path in halves}
    found = {
        "portrait": pictures.wesnoth(CAMPAIGNS, "portraits"),
        "scene": pictures.wesnoth(CAMPAIGNS, "story"),
        "photograph": corpus.wallpapers(),
        "drawing": filter(pictures.is_illustration, pictures.pick(corpus.clip_art(), 500)),
    }
    return {name: [p for p in paths if p.stem not in taken] for name, paths in found.items()}


def folder():
    """JPEGs, as most of a real base's pictures are."""

    def fill(partial):
        for caption, paths in sources().items():
            for number, path in enumerate(paths):
                image = ImageOps.cover(pictures.on_white(path), (SHORT_SIDE, SHORT_SIDE))
                size = [SHORT_SIDE if side < LONG_SIDE else LONG_SIDE for side in image.size]
                ImageOps.fit(image, size).save(partial / f"{caption}-{number}.jpg", quality=80)

    return pictures.built(storage.cache() / "pictures" / "stand-ins", fill)


def examples(model):
    def example(path):
        image = Image.open(path)
        views = [model.encode(view) for view in (image, ImageOps.mirror(image))]
        return fit.Example(views, conditions[path.stem.partition("-")[0]])

    first, *others = paths = sorted(folder().iterdir())
    conditions = {name: model.condition(name) for name in {p.stem.partition("-")[0] for p in paths}}
    with ThreadPoolExecutor(3) as pool:  # the first loads the autoencoder
        return [example(first), *pool.map(example, others)]


def few_examples(model):
    """The middles of a fifth of the pictures, as a processor takes seconds to encode each."""
    paths, told = sorted(folder().iterdir())[180::3], model.condition("picture")
    middles = (ImageOps.crop(ImageOps.fit(Image.open(p), (CROP, CROP)), CROP // 4) for p in paths)
    return [fit.Example([model.encode(middle)], told) for middle in middles]


def train(model, examples, settings, *, cropped=False):
    """With no checkpoints, which would take longer to write than the steps between them."""
    device, start = model.memory.device, time.perf_counter()

    def report(stage, done, total):
        if done % 200 == 0:
            print(f"{stage}: {done} of {total} in {time.perf_counter() - start:.0f} s", flush=True)

    precision = "bf16" if devices.has_bfloat16(device) else "no"
    accelerator = Accelerator(cpu=device.type == "cpu", mixed_precision=precision)
    fit.fit(model, examples, settings, None, accelerator, report, cropped=cropped)


if __name__ == "__main__":
    for chosen in sys.argv[1:] or SHAPES:
        print(base(chosen))
