"""A training set as a trainer would get it: marked, uploaded, resized and cropped."""

import io
import zlib
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from coprguard_cli.errors import CoprGuardError, UnsuitableError
from coprguard_cli.generators.generator import Generator
from coprguard_cli.generators.originals import LOADED_SIDE, Original
from coprguard_cli.images import batch, display, find, read
from coprguard_cli.images.picture import Pixels
from coprguard_cli.jobs import marking
from coprguard_cli.keys.key import Key, Seed
from coprguard_cli.mark.versions import CURRENT
from coprguard_cli.progress import Progress
from coprguard_cli.training import journey
from coprguard_cli.training.diffusion.fit import Example
from coprguard_cli.training.diffusion.settings import Settings


@dataclass(frozen=True)
class Item:
    """One picture, as the trainer gets it."""

    clean: Image.Image
    marked: Image.Image | None
    """None outside the marked share, and for a picture that `protect` refuses."""
    psnr: float | None
    caption: str
    label: int
    """From 1 up; 0 stands for no class."""
    original: Original


def public_key(name: str) -> Key:
    """A key for experiments, which anyone can derive. The user's own keys are never touched."""
    return Key(name, "", Seed.public(name), bytes(32))


def numbered_key(number: int) -> Key:
    return public_key(f"test key {number}")


def prepare(folder: Path, settings: Settings, progress: Progress) -> list[Item]:
    """Read a folder, and mark a random share of its pictures."""
    outcomes = list(
        batch.each_image(folder, lambda seen: (seen.source, seen.size), progress, "Reading")
    )
    files = [outcome for outcome in outcomes if not isinstance(outcome, batch.Unread)]
    if not files:
        raise CoprGuardError(
            batch.nothing_readable([o for o in outcomes if isinstance(o, batch.Unread)])
        )
    subfolders = sorted({source.name.rpartition("/")[0] for source, _ in files})
    count = max(round(settings.marked * len(files)), 1 if settings.marked else 0)
    ranks = np.random.default_rng(settings.seed).permutation(len(files))

    items: list[Item] = []
    for (source, size), rank in zip(files, ranks, strict=True):
        name, data, marked, psnr = source.name, _load(source, settings.grey), None, None
        if rank < count:
            key = numbered_key(settings.key + int(rank) % settings.artists)
            try:
                copy = marking.mark(
                    data, key, marking.Recipe(settings.strength), CURRENT.networks()
                )
                marked, psnr = _as_trained_on(copy.data, name, settings), copy.psnr
            except UnsuitableError:
                pass  # as for an artist, it stays unmarked; the figures count the marked ones
        text = source.path.with_suffix(".txt")
        caption = (
            text.read_text("utf-8-sig", "replace").strip() if text.exists() else settings.prompt
        )
        label = 1 + subfolders.index(name.rpartition("/")[0])
        pixels = partial(_pixels, source, settings.grey)
        original = Original(batch.sha256(data), size[::-1], pixels)
        clean = _as_trained_on(data, name, settings)
        items.append(Item(clean, marked, psnr, caption, label, original))
        progress("Marking", len(items), len(files))
    return items


def examples(
    model: Generator, items: list[Item], settings: Settings, progress: Progress, *, marked: bool
) -> list[Example]:
    """Encode the items for a model: with their marks, or for the control without."""
    found: list[Example] = []
    for item in items:
        image = item.marked if marked and item.marked else item.clean
        views = [image, ImageOps.mirror(image)] if settings.flip else [image]
        condition = model.condition(item.caption, item.label)
        found.append(Example([model.encode(view) for view in views], condition))
        progress("Encoding", len(found), len(items))
    return found


def _displayed(data: bytes) -> Image.Image:
    return Image.fromarray(display.view(read.decode(data), None))


def _pixels(source: find.Found, grey: bool) -> Pixels:
    return batch.view_of(_load(source, grey), LOADED_SIDE)


def _load(source: find.Found, grey: bool) -> bytes:
    if not grey:
        return batch.load(source)
    buffer = io.BytesIO()
    _displayed(batch.load(source)).convert("L").save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()


def _as_trained_on(data: bytes, name: str, settings: Settings) -> Image.Image:
    """Upload, resize and crop. The name alone sets the crop, so runs share cached latents."""
    image = journey.upload(_displayed(data)) if settings.upload else _displayed(data)
    chance = np.random.default_rng(zlib.crc32(name.encode(errors="replace")))
    return journey.square(image, settings.resolution, None if settings.whole_frames else chance)
