"""Builds folders of real art by kind, from Debian 12 packages. Needs librsvg2-bin.

Each kind has a `tuning` and a `held-out` half, which share no picture or character:

    kind      tuning                                held-out
    painting  Wesnoth's campaign art, MATE photos   Wesnoth's core art, Lomiri photos
    cel       Open Clip Art animals, Sylvie         Open Clip Art people, Eileen, Lucy
    line      Open Clip Art animals and food        Open Clip Art people, Tux Paint pages
    flat      Open Clip Art food, tools and plants  Open Clip Art vehicles, buildings and leisure

Cel-shaded characters have inked outlines and flat fills; the three with names are Ren'Py's. Every
picture is RGB over white, with a long side of 1,200 to 2,048 px. A file's name says how it was
made: `drawn-` is an SVG rendered at 1,400 px, `enlarged-` was smaller than 1,200 px, `native-` was
not, and `screentone-` is a colour drawing turned into ink and dots by a filter. The drawings in
art.json are model-labelled, from contact sheets.

Usage: python -m benchmarks.art [KIND...]
"""

import io
import json
import subprocess
import sys
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from benchmarks.pictures import CAMPAIGNS, Named, built, on_white, pick, wesnoth
from coprguard_cli import storage
from coprguard_cli.training import corpus

HALVES = ("tuning", "held-out")
SMALLEST_PX, DRAWN_PX, LARGEST_PX = 1200, 1400, 2048
DOT_PITCH_PX = 7
CHOSEN = json.loads(Path(__file__).with_suffix(".json").read_bytes())
SPRITES = {
    "tuning": ("renpy-thequestion", ["sylvie blue normal", "sylvie green smile"]),
    "held-out": ("renpy-demo", ["eileen happy", "lucy mad"]),
}
COLOURING_PAGES = ["bald_eagle", "car2", "desert_tortoise", "elephant", "gecko", "manatee"]
COLOURING_PAGES += ["nagasaki", "old_soviet_car", "skull", "woodpecker"]
FLAT_FOLDERS = {
    "tuning": ["food", "tools", "plants"],
    "held-out": ["transportation", "buildings", "recreation/music", "recreation/toys"],
}


def package(name: str) -> Path:
    corpus.package_pictures(name)
    return storage.cache() / "packages" / name / "usr/share"


def clip_art() -> Path:
    return package("openclipart-svg") / "openclipart/svg"


def render(svg: Path, side: int = DRAWN_PX) -> Image.Image:
    """The drawing without the empty page around it, at a long side of `side` px."""

    def page(size: int) -> Image.Image:
        command = ["rsvg-convert", "-a", "-w", str(size), "-h", str(size), "-b", "white", svg]
        return Image.open(io.BytesIO(subprocess.check_output(command))).convert("RGB")

    left, top, right, bottom = ImageOps.invert(page(200)).getbbox() or (0, 0, 200, 200)
    image = page(min(round(side * 0.95 * 200 / max(right - left, bottom - top)), 3 * side))
    drawing = image.crop(ImageOps.invert(image).getbbox())
    return ImageOps.expand(drawing, side // 40, "white")


def drawn(svgs: Iterable[Path]) -> Named:
    for svg in svgs:
        yield f"drawn-{svg.stem}", render(svg)


def chosen(kind: str, half: str) -> list[Path]:
    return [clip_art() / f"{name}.svg" for name in CHOSEN[kind][half]]


def sized(paths: Iterable[Path]) -> Named:
    for path in paths:
        image = on_white(path)
        side = min(max(*image.size, SMALLEST_PX), LARGEST_PX)
        made = "enlarged" if side > max(image.size) else "native"
        name = f"{made}-{path.stem.replace(' ', '-')}"
        yield name, ImageOps.contain(image, (side, side), Image.Resampling.LANCZOS)


def screentone(image: Image.Image) -> Image.Image:
    """Dark strokes and the borders of fills become ink, and fills become dots at 45 degrees."""
    grey = cv2.resize(np.asarray(image.convert("L")), None, fx=2, fy=2)
    y, x = np.ogrid[: grey.shape[0], : grey.shape[1]]
    step = np.float32(np.pi / DOT_PITCH_PX / np.sqrt(2))
    screen = 0.5 + np.cos(x * step, dtype="f4") * np.cos(y * step, dtype="f4") / 2
    tone = np.round((255 - grey) / np.float32(64)) * 0.11
    borders = cv2.dilate(cv2.Canny(cv2.blur(grey, (5, 5)), 30, 70), np.ones((4, 4), np.uint8))
    ink = (grey < 45) | (borders > 0) | (screen < tone)
    return Image.fromarray(~ink).convert("L").reduce(2).convert("RGB")


def painting(half: str) -> Named:
    if half == "tuning":
        art, photographs = CAMPAIGNS, corpus.package_pictures("mate-backgrounds")
        photographs = [path for path in photographs if "nature" in path.parts]
    else:
        art, photographs = ("data",), corpus.package_pictures("lomiri-wallpapers-16.04")
    stories = [path for path in wesnoth(art, "story") if path.suffix == ".jpg"]
    return sized(pick(wesnoth(art, "portraits"), 18) + pick(stories, 12) + pick(photographs, 10))


def cel(half: str) -> Named:
    name, stems = SPRITES[half]
    yield from sized(next(package(name).rglob(f"{stem}.png")) for stem in stems)
    yield from drawn(chosen("cel", half))


def line(half: str) -> Named:
    if half == "tuning":
        pages = pick(sorted(clip_art().glob("food/**/*_bw.svg")), 6)
    else:
        pages = [package("tuxpaint-data") / f"tuxpaint/starters/{n}.svg" for n in COLOURING_PAGES]
    yield from drawn(chosen("line", half) + pages)
    for svg in chosen("screentone", half):
        yield f"screentone-{svg.stem}", screentone(render(svg))


def flat(half: str) -> Named:
    return drawn(islice(coloured(FLAT_FOLDERS[half]), 40))


def coloured(folders: list[str]) -> Iterator[Path]:
    """Colour drawings in a fixed random order, less variants: one for each first word of a name.

    The folder of road signs is left out, or they would crowd out the rest.
    """
    root = clip_art()
    found = chain.from_iterable((root / name).rglob("*.svg") for name in folders)
    svgs = sorted(p for p in found if "roadsigns" not in p.parts)
    distinct = {p.stem.split("_")[0]: p for p in svgs if 3_000 < p.lstat().st_size < 300_000}
    for svg in pick(list(distinct.values()), len(distinct)):
        try:
            small = np.asarray(render(svg, 100))
        except subprocess.CalledProcessError:  # a few are not valid XML
            continue
        if np.ptp(small, axis=2).mean() > 12 and min(small.shape[:2]) > 45:
            yield svg


KINDS = {"painting": painting, "cel": cel, "line": line, "flat": flat}


def folder(kind: str, half: str) -> Path:
    def fill(partial: Path) -> None:
        for stem, image in KINDS[kind](half):
            cv2.imwrite(str(partial / f"{stem}.png"), np.asarray(image)[..., ::-1])

    return built(storage.cache() / "art" / kind / half, fill)


def paths(kind: str, half: str) -> list[Path]:
    """In a fixed random order, so that the first few are a fair sample."""
    found = sorted(folder(kind, half).iterdir())
    return pick(found, len(found))


if __name__ == "__main__":
    for kind in sys.argv[1:] or KINDS:
        for half in HALVES:
            print(folder(kind, half), len(paths(kind, half)))
