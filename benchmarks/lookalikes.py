"""Images that resemble the art in benchmarks/art.py, and are no reposts of it.

    same artists   other Wesnoth portraits and story pictures
    same style     other drawings from the same folders of Open Clip Art
    same frame     another picture in the very frame that a protected picture has
    same title     another picture under the very title and signature
    same page      another picture in the very same screenshot
    model samples  from diffusion models, if a folder of them is given

A picture whose name shares its first word or a rare word with a protected one's is left out, as it
is mostly that very picture, retouched. Everything is saved as a JPEG of quality 80.
"""

import random
import re
import subprocess
from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import chain, islice
from pathlib import Path

from PIL import Image, ImageOps

from benchmarks import art, edits
from benchmarks.pictures import CAMPAIGNS, Named, on_white, pick, wesnoth
from coprguard_cli import storage

SIDE_PX = 768
RARE_USES = 6
"""A word in more names than this is an artist's name, or says what kind of thing is shown."""
FRAMES = ["gold", "flowers", "filmstrip", "picture", "silver", "television"]
FOLDERS = {
    "tuning": ["animals", *art.FLAT_FOLDERS["tuning"]],
    "held-out": ["people", *art.FLAT_FOLDERS["held-out"]],
}
COUNTS = {"same artists": 200, "same style": 450, "same frame": 130, "same title": 130}
COUNTS |= {"same page": 75}


def words(name: str) -> list[str]:
    return re.findall("[a-z]{3,}", re.sub("^(drawn|enlarged|native|screentone)-", "", name.lower()))


def unprotected(paths: list[Path], half: str) -> list[Path]:
    named = {path.name: path for path in paths}
    uses = Counter(word for path in named.values() for word in words(path.stem))

    def telling(path: Path) -> set[str]:
        found = words(path.stem)
        return {word for word in found if uses[word] <= RARE_USES or word == found[0]}

    taken = set().union(*(telling(p) for kind in art.KINDS for p in art.paths(kind, half)))
    others = [path for path in named.values() if not telling(path) & taken]
    return pick(others, len(others))


def same_artists(half: str) -> Named:
    packages = CAMPAIGNS if half == "tuning" else ("data",)
    for path in unprotected(wesnoth(packages, "portraits") + wesnoth(packages, "story"), half):
        yield path.stem, edits.fitted(on_white(path), SIDE_PX)


def same_style(half: str) -> Named:
    root = art.clip_art()
    svgs = sorted(chain.from_iterable((root / name).rglob("*.svg") for name in FOLDERS[half]))
    for svg in unprotected([p for p in svgs if 3_000 < p.lstat().st_size < 300_000], half):
        try:
            yield svg.stem, art.render(svg, SIDE_PX)
        except subprocess.CalledProcessError:
            continue


@cache
def frame(number: int) -> Image.Image:
    name = f"tuxpaint/starters/frame_{FRAMES[number % len(FRAMES)]}.png"
    return Image.open(art.package("tuxpaint-data") / name).convert("RGBA").resize((900, 700))


def framed(image: Image.Image, number: int) -> Image.Image:
    page = ImageOps.expand(ImageOps.pad(image, (680, 480), color="white"), 110, "white")
    page.paste(frame(number), mask=frame(number))
    return page


def titled(image: Image.Image, number: int) -> Image.Image:
    chance = random.Random(number)
    page = ImageOps.expand(ImageOps.pad(image, (768, 768), color="white"), (0, 170, 0, 50), "white")
    for at, size in [((20, 10), 72), ((20, 100), 40), ((380, 945), 28)]:
        edits.write(page, at, size, chance, fill="black", stroke_width=1)
    return page


def on_page(image: Image.Image, number: int) -> Image.Image:
    thumbnails = [edits.scenery((96, 96), random.Random(number))]
    square = ImageOps.pad(image, (768, 768), color="white")
    return edits.screenshot(square, random.Random(number), thumbnails)


TEMPLATES = {"same frame": framed, "same title": titled, "same page": on_page}


def build(half: str) -> Iterator[tuple[str, Image.Image]]:
    plain = {"same artists": same_artists(half), "same style": same_style(half)}
    pool = []
    for group, images in plain.items():
        for stem, image in islice(images, COUNTS[group] // (3 if half == "tuning" else 1)):
            pool.append((stem, image))
            yield f"{group}/{stem}", image
    random.Random(0).shuffle(pool)
    inside = [art.paths(kind, half)[-n] for n in (1, 2, 3) for kind in art.KINDS]
    for group, template in TEMPLATES.items():
        for number, path in enumerate(inside):
            yield f"protected/{group} {number}", template(Image.open(path), number)
        for number, (stem, image) in enumerate(
            pool[: COUNTS[group] // (2 if half == "tuning" else 1)]
        ):
            yield f"{group}/{stem}", template(image, number % len(inside))


def folder(half: str) -> Path:
    """A subfolder for each group, and `protected` for the templates that belong in the ledger."""
    target = storage.cache() / "lookalikes" / half
    if not target.exists():
        partial = target.with_suffix(".partial")
        for name, image in build(half):
            (partial / name).parent.mkdir(parents=True, exist_ok=True)
            quality = 95 if name.startswith("protected/") else edits.JPEG_QUALITY
            image.save(partial / f"{name}.jpg", quality=quality)
        partial.rename(target)
    return target
