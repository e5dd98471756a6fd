"""Builds the folders of pictures that the other benchmarks read, from Debian 12 packages.

    pretraining  what the small base models learn from, unmarked
    tuning       Wesnoth campaign art: the mark's constants were chosen on it
    portraits    wesnoth-1.16-data portraits: the reported diffusion runs
    large        the same at 1,200 px, where less of the mark goes into smooth colour
    held-out     paintings, photographs and flat illustration that no training or tuning saw
    clip-art     held-out clip art: an unrelated folder

Usage: python -m benchmarks.pictures [NAME...]
"""

import random
import sys
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter, ImageOps

from coprguard_cli import storage
from coprguard_cli.training import corpus

CAMPAIGNS = ("httt", "utbs", "trow", "did", "sota", "dw")
Named = Iterator[tuple[str, Image.Image]]


def on_white(path: Path) -> Image.Image:
    image = Image.open(path).convert("RGBA")
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")


def pick(paths: list[Path], count: int) -> list[Path]:
    return random.Random(0).sample(paths, min(count, len(paths)))


def wesnoth(packages: tuple[str, ...], kind: str) -> list[Path]:
    paths = [p for name in packages for p in corpus.package_pictures(f"wesnoth-1.16-{name}")]
    return list({p.name: p for p in paths if kind in p.parts and "l10n" not in p.parts}.values())


def pretraining() -> Named:
    chance = random.Random(0)
    sources = [(path, 3) for path in corpus.wallpapers() + wesnoth(CAMPAIGNS, "story")]
    for index, (path, crops) in enumerate(sources + [(p, 1) for p in pick(corpus.clip_art(), 60)]):
        image = on_white(path)
        for crop in range(crops):
            side = int(min(image.size) * chance.uniform(0.35, 0.7))
            x, y = (chance.randint(0, length - side) for length in image.size)
            part = image.resize((256, 256), Image.Resampling.LANCZOS, (x, y, x + side, y + side))
            if np.abs(np.diff(np.asarray(part, np.float32), axis=0)).mean() > 1.5:
                yield f"{index}-{crop}", part


def tuning() -> Named:
    for path in pick(wesnoth(CAMPAIGNS, "portraits"), 48) + pick(wesnoth(CAMPAIGNS, "story"), 16):
        yield path.stem, on_white(path)


def portraits() -> Named:
    for path in pick(wesnoth(("data",), "portraits"), 50):
        yield path.stem, on_white(path)


def is_illustration(path: Path) -> bool:
    """Not a lone icon on an empty page, or a flag of two stripes."""
    grey = on_white(path).convert("L")
    edges = np.asarray(grey.filter(ImageFilter.MaxFilter()), int) - grey.filter(
        ImageFilter.MinFilter()
    )
    return (np.asarray(grey) < 250).mean() > 0.25 and (edges > 8).mean() > 0.04


def held_out() -> Named:
    paintings = pick(wesnoth(("data",), "portraits"), 50) + wesnoth(("data",), "story")
    lomiri = ("lomiri-wallpapers-16.04", "lomiri-wallpapers-20.04")
    photographs = [path for name in lomiri for path in corpus.package_pictures(name)]
    flat = list(islice(filter(is_illustration, pick(corpus.clip_art(held_out=True), 999)), 20))
    for kind, paths in [("painting", paintings), ("photograph", photographs), ("flat", flat)]:
        for path in paths:
            image = on_white(path)
            small = max(image.size) <= 2048
            yield f"{kind}-{path.stem}", image if small else ImageOps.contain(image, (2048, 2048))


def large() -> Named:
    for stem, image in portraits():
        yield stem, ImageOps.cover(image, (1200, 1200))


def scenes(count: int, side: int) -> Iterator[tuple[int, Image.Image]]:
    """Random squares of Wesnoth's story paintings, each with the number of its package, from 1.

    None is enlarged or blank. They are too many to keep as files.
    """
    chance, packages = random.Random(0), ("data", *CAMPAIGNS)
    paintings = [
        (number, on_white(path))
        for number, package in enumerate(packages, 1)
        for path in wesnoth((package,), "story")
    ]
    while count:
        number, image = chance.choice(paintings)
        cut = min(round(side * chance.uniform(1, 2)), *image.size)
        x, y = (chance.randint(0, length - cut) for length in image.size)
        part = image.resize((side, side), Image.Resampling.LANCZOS, (x, y, x + cut, y + cut))
        if np.abs(np.diff(np.asarray(part, np.float32), axis=0)).mean() > 1.5:
            count -= 1
            yield number, part


def clip_art() -> Named:
    for index, path in enumerate(pick(corpus.clip_art(held_out=True), 300)):
        yield str(index), ImageOps.fit(on_white(path), (256, 256))


SETS = {"pretraining": pretraining, "tuning": tuning, "portraits": portraits, "held-out": held_out}
SETS |= {"large": large, "clip-art": clip_art}


def built(target: Path, fill: Callable[[Path], None]) -> Path:
    """A folder that is filled once, and never left half full under its own name."""
    if not target.exists():
        partial = target.with_suffix(".partial")
        partial.mkdir(parents=True, exist_ok=True)
        fill(partial)
        partial.rename(target)
    return target


def folder(name: str) -> Path:
    def fill(partial: Path) -> None:
        for stem, image in SETS[name]():
            image.info.clear()
            (partial / stem).parent.mkdir(exist_ok=True)
            image.save(partial / f"{stem}.png", compress_level=1)

    return built(storage.cache() / "pictures" / name, fill)


if __name__ == "__main__":
    for name in sys.argv[1:] or SETS:
        print(folder(name), len(list(folder(name).iterdir())))
