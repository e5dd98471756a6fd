"""A sheet of before, after, zoom and difference, for judging the mark by eye."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from coprguard_cli import workers
from coprguard_cli.images import display, read
from coprguard_cli.images.picture import Pixels
from coprguard_cli.jobs import marking
from coprguard_cli.jobs.protect import ProtectedFile, ProtectResult
from coprguard_cli.reports import pages

MOST_PICTURES = 24
OVERVIEW_PX, DETAIL_PX = 300, 100
ZOOM, AMPLIFICATION = 3, 10
SEARCHED_SIDE_PX, SPOT_PX = 1024, 15
"""The strongest change is sought at this short side, as the mean over a square of this side."""


class Comparison(NamedTuple):
    """A picture without and with its mark, as displayed and at the copy's full size."""

    before: Pixels
    after: Pixels
    spot: tuple[int, int]
    """x and y of the place where the mark is strongest."""


def compare(original: Path, copy: Path) -> Comparison:
    data, marked = read.load(original), read.load(copy)
    with workers.budget.holding(2 * read.workload(data)):
        after = display.view(read.decode(marked), None)
        recipe = marking.Recipe(max_size=max(after.shape[:2]), format="png")
        before = display.view(marking.prepare(data, recipe)[0], None)
    if before.shape != after.shape:  # a side was rounded the other way
        before = np.asarray(cv2.resize(before, after.shape[1::-1], interpolation=cv2.INTER_AREA))
    small_before, small_after = (display.shrink(p, SEARCHED_SIDE_PX) for p in (before, after))
    energy = np.square(small_after.astype(np.float32) - small_before).sum(axis=2)
    x, y = cv2.minMaxLoc(cv2.blur(energy, (SPOT_PX, SPOT_PX)))[3]
    scale = len(after) / len(energy)
    return Comparison(before, after, (int(x * scale), int(y * scale)))


def render(result: ProtectResult, jobs: int | None = None) -> bytes:
    """The sheet, of this run's new copies and as many of the others as fit."""
    done = [file for file in result.files if file.output and file.psnr]
    new = _spread([file for file in done if file.status == "protected"], MOST_PICTURES)
    shown = new + _spread([f for f in done if f.status != "protected"], MOST_PICTURES - len(new))
    rows = zip(shown, workers.in_order(_panels, shown, jobs), strict=True)
    return pages.render(
        "protect.html",
        rows=[(file, panels) for file, panels in rows if panels],
        total=len(done),
        left_out=[file for file in result.files if file.is_picture and not file.output],
    )


def _spread(files: list[ProtectedFile], count: int) -> list[ProtectedFile]:
    return files[:: max(1, len(files) // max(1, count))][:count]


def _panels(file: ProtectedFile) -> dict[str, str]:
    """Each panel by its caption; or none if a file has gone since it was protected."""
    assert file.original is not None
    assert file.output is not None
    try:
        before, after, (x, y) = compare(file.original, file.output)
    except Exception:
        return {}
    small_before, small_after = _overview(before), _overview(after)
    change = AMPLIFICATION * (small_after.astype(np.float32) - small_before)
    last = np.maximum(np.array(before.shape[:2]) - DETAIL_PX, 0)
    top, left = np.clip(np.array([y, x]) - DETAIL_PX // 2, 0, last)
    detail = np.s_[top : top + DETAIL_PX, left : left + DETAIL_PX]
    panels = {
        "Before": small_before,
        "After": small_after,
        f"Difference x{AMPLIFICATION}": np.clip(128 + change, 0, 255).astype(np.uint8),
        f"Before, zoomed to {ZOOM}00%": before[detail].repeat(ZOOM, 0).repeat(ZOOM, 1),
        f"After, zoomed to {ZOOM}00%": after[detail].repeat(ZOOM, 0).repeat(ZOOM, 1),
    }
    return {name: pages.inline(Image.fromarray(p), exact=True) for name, p in panels.items()}


def _overview(pixels: Pixels) -> Pixels:
    return display.shrink(
        pixels, max(64, OVERVIEW_PX * min(pixels.shape[:2]) // max(pixels.shape[:2]))
    )
