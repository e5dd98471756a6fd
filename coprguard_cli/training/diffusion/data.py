"""A training set as a trainer would get it: marked, uploaded, resized and cropped."""

import io
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from coprguard_cli.errors import CoprGuardError, UnsuitableError
from coprguard_cli.generators.generator import Generator
from coprguard_cli.images import batch, display, read
from coprguard_cli.jobs import marking
from coprguard_cli.keys.key import Key, Seed
from coprguard_cli.mark.versions import CURRENT
from coprguard_cli.progress import Progress
from coprguard_cli.training import journey
from coprguard_cli.training.diffusion.fit import Example
from coprguard_cli.training.diffusion.settings import Settings


@dataclass(frozen=True)
class Item:
    clean: Image.Image
    marked: Image.Image | None
    psnr: float | None
    caption: str
    label: int
    """From 1 up; 0 stands for no class."""


def numbered_key(number: int) -> Key:
    """A public key for experiments. The user's own keys are never touched."""
    return Key(f"test {number}", "", Seed.public(f"test key {number}"), bytes(32))


def prepare(folder: Path, settings: Settings, progress: Progress) -> list[Item]:
    outcomes = list(
        batch.each_image(folder, lambda seen: (seen.name, seen.path), progress, "Reading")
    )
    files = [outcome for outcome in outcomes if not isinstance(outcome, batch.Unread)]
    if not files:
        raise CoprGuardError(
            batch.nothing_readable([o for o in outcomes if isinstance(o, batch.Unread)])
        )
    subfolders = sorted({name.rpartition("/")[0] for name, _ in files})
    count = max(round(settings.marked * len(files)), 1 if settings.marked else 0)
    ranks = np.random.default_rng(settings.seed).permutation(len(files))

    items: list[Item] = []
    for (name, path), rank in zip(files, ranks, strict=True):
        data, marked, psnr = _as_grey(path) if settings.grey else read.load(path), None, None
        if rank < count:
            key = numbered_key(settings.key + rank % settings.artists)
            try:
                copy = marking.mark(
                    data, key, marking.Recipe(settings.strength), CURRENT.networks()
                )
                marked, psnr = _as_trained_on(copy.data, name, settings), copy.psnr
            except UnsuitableError:
                pass  # as for an artist, it stays unmarked; the figures count the marked ones
        text = path.with_suffix(".txt")
        caption = (
            text.read_text("utf-8-sig", "replace").strip() if text.exists() else settings.prompt
        )
        label = 1 + subfolders.index(name.rpartition("/")[0])
        items.append(Item(_as_trained_on(data, name, settings), marked, psnr, caption, label))
        progress("Marking", len(items), len(files))
    return items


def examples(
    model: Generator, items: list[Item], settings: Settings, progress: Progress, *, marked: bool
) -> list[Example]:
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


def _as_grey(path: Path) -> bytes:
    buffer = io.BytesIO()
    _displayed(read.load(path)).convert("L").save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()


def _as_trained_on(data: bytes, name: str, settings: Settings) -> Image.Image:
    """The crop depends on the name alone, so that runs share their cached latents."""
    image = journey.upload(_displayed(data)) if settings.upload else _displayed(data)
    chance = np.random.default_rng(zlib.crc32(name.encode(errors="replace")))
    return journey.square(image, settings.resolution, None if settings.whole_frames else chance)
