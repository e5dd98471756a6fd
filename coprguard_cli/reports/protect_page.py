"""A sheet of before, after, zoom and difference, for judging the mark by eye."""

import cv2
import numpy as np
from PIL import Image

from coprguard_cli import workers
from coprguard_cli.images import display, read
from coprguard_cli.images.picture import Pixels
from coprguard_cli.jobs import marking
from coprguard_cli.jobs.protect import ProtectedFile, ProtectOptions, ProtectResult
from coprguard_cli.reports import pages

MOST_PICTURES = 24
OVERVIEW, DETAIL, ZOOM, AMPLIFICATION = 300, 100, 3, 10


def render(result: ProtectResult, options: ProtectOptions) -> bytes:
    done = [file for file in result.files if file.output and file.psnr]
    shown = done[:: max(1, len(done) // MOST_PICTURES)][:MOST_PICTURES]
    panels = workers.in_order(lambda file: _panels(file, options), shown, options.jobs)
    return pages.render(
        "protect.html",
        rows=list(zip(shown, panels, strict=True)),
        total=len(done),
        left_out=[file for file in result.files if file.is_picture and not file.output],
        strength=options.strength,
    )


def _panels(file: ProtectedFile, recipe: marking.Recipe) -> dict[str, str]:
    assert file.original is not None
    assert file.output is not None
    data = read.load(file.original)
    with workers.budget.holding(2 * read.workload(data)):
        before = display.view(marking.prepare(data, recipe)[0], None)
        after = display.view(read.decode(file.output.read_bytes()), None)
        small_before, small_after = (_overview(pixels) for pixels in (before, after))
        change = small_after.astype(np.float32) - small_before

        # The zoom is where the mark is strongest, so it shows the worst case.
        strength = cv2.blur(np.square(change).sum(axis=2), (9, 9))
        spot = (
            np.array(np.unravel_index(strength.argmax(), strength.shape))
            * len(before)
            // len(change)
        )
        top, left = np.clip(spot - DETAIL // 2, 0, np.array(before.shape[:2]) - DETAIL)
        zoom_before, zoom_after = (
            pixels[top : top + DETAIL, left : left + DETAIL].repeat(ZOOM, 0).repeat(ZOOM, 1)
            for pixels in (before, after)
        )
    panels = {
        "Before": small_before,
        "After": small_after,
        f"Difference x{AMPLIFICATION}": np.clip(128 + AMPLIFICATION * change, 0, 255).astype(
            np.uint8
        ),
        f"Before, zoomed to {ZOOM}00%": zoom_before,
        f"After, zoomed to {ZOOM}00%": zoom_after,
    }
    return {name: pages.inline(Image.fromarray(p), exact=True) for name, p in panels.items()}


def _overview(pixels: Pixels) -> Pixels:
    return display.shrink(
        pixels, max(64, OVERVIEW * min(pixels.shape[:2]) // max(pixels.shape[:2]))
    )
