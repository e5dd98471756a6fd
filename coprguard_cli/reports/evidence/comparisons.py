"""Pictures side by side: small ones for the report, and one labelled image to attach."""

import io
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from coprguard_cli import workers
from coprguard_cli.images import batch, display, read
from coprguard_cli.images.picture import Pixels
from coprguard_cli.matching import alignment
from coprguard_cli.reports import pages

READ_SIDE_PX = 1024
"""Short side at which both pictures are read and aligned."""
PANEL_PX, PAGE_PANEL_PX, TILE_PX = 800, 400, 300
"""Longest sides: of a picture in an attachment, in the report, and in a grid of many."""
MARGIN_PX, LINE_PX, TEXT_PX = 24, 36, 24
GRID_COLUMNS = 3
STRIP_RATIO, STRIP_SIDE_PX = 3, 512
"""A picture this much longer than wide is aligned at this width, and shown only in part."""
SAME_FRAME = 0.02
"""A repost whose corners are within this share of its size of the picture's needs no aligning."""
SURROUNDINGS = 0.15
"""Of the picture's size: how much of the suspect is shown on each side of it."""
INK, EDGE, OUTSIDE = "#1c2024", "#9aa3ad", (221, 225, 229)


@dataclass(frozen=True)
class Comparison:
    panels: list[tuple[str, str]]
    """Caption and inline image. The artist's picture comes first."""
    paired: bool
    """Both pictures are there."""
    change: str
    """What was done to align the suspect, or nothing."""
    attachment: bytes
    """A JPEG that makes sense without the report."""


def decoded(data: bytes, short_side_px: int) -> Pixels:
    """A picture as it is displayed, without its metadata or whatever its alpha hides."""
    with workers.budget.holding(read.workload(data)):
        return batch.view_of(data, short_side_px)


def compare(
    picture: Pixels | None, suspect: Pixels, title: str, footer: str, *, as_found: bool
) -> Comparison:
    """Set the artist's marked `picture` beside the suspect: aligned, and also `as_found`."""
    panels, change, match = [], "", None
    if picture is not None:
        strip = max(picture.shape[:2]) > STRIP_RATIO * min(picture.shape[:2])
        if strip:
            picture = display.shrink(picture, STRIP_SIDE_PX)
        else:
            picture = np.asarray(_fitted(picture, PANEL_PX))
        match = alignment.align(picture, suspect)
        part = _shared_part(match) if match and strip else np.s_[:, :]
        cut = ", in part" if picture[part].shape != picture.shape else ""
        panels.append((f"The claimant's picture{cut}", picture[part]))
        if match and (cut or not as_found or _reframed(match, suspect)):
            panels.append(("The suspect, aligned", _greyed_outside(match, suspect)[part]))
            how = "mirrored back and fitted" if match.mirrored else "fitted"
            change = f"The suspect was {how} to the picture's frame. Grey is where it has nothing."
    if as_found:
        shown = _around(match, suspect) if match else suspect
        cut = ", in part" if shown.shape != suspect.shape else ""
        panels.append((f"The suspect, as found{cut}", shown))
    columns = [(caption, _fitted(pixels, PANEL_PX)) for caption, pixels in panels]
    return Comparison(
        [(caption, inline(np.asarray(image), PAGE_PANEL_PX)) for caption, image in columns],
        len(panels) > 1,
        change,
        _sheet(title, columns, [change, footer]),
    )


def overview(works: list[Pixels], outputs: list[Pixels], title: str, footer: list[str]) -> bytes:
    """The artist's pictures beside a model's images, as two grids, since they do not pair up."""
    groups = [("The claimant's pictures", works), ("Images that were tested", outputs)]
    return _sheet(title, [(caption, _grid(group)) for caption, group in groups if group], footer)


def inline(pixels: Pixels, longest_px: int = TILE_PX) -> str:
    return pages.inline(_fitted(pixels, longest_px), exact=False)


def _fitted(pixels: Pixels, longest_px: int) -> Image.Image:
    scale = longest_px / max(pixels.shape[:2])
    width, height = (max(1, round(side * scale)) for side in pixels.shape[1::-1])
    small = display.shrink(pixels, min(width, height))
    return Image.fromarray(cv2.resize(small, (width, height), interpolation=cv2.INTER_CUBIC))


def _reframed(match: alignment.Match, suspect: Pixels) -> bool:
    frame = match.corners / suspect.shape[1::-1]
    return bool(np.abs(frame - [[0, 0], [1, 0], [1, 1], [0, 1]]).max() > SAME_FRAME)


def _around(match: alignment.Match, suspect: Pixels) -> Pixels:
    """The part of the suspect around the picture. A screenshot also shows the artist's own tabs."""
    low, high = match.corners.min(axis=0), match.corners.max(axis=0)
    margin = SURROUNDINGS * (high - low)
    (left, top), (right, bottom) = np.rint([low - margin, high + margin]).clip(0).astype(int)
    return suspect[top:bottom, left:right]


def _shared_part(match: alignment.Match) -> tuple[slice, slice]:
    """A stretch of a strip that the suspect shows, short enough to be made out on a page."""
    across = int(match.cover.shape[0] > match.cover.shape[1])
    shown = np.flatnonzero(match.cover.any(axis=across))
    along = slice(shown[0], min(shown[-1] + 1, shown[0] + 2 * match.cover.shape[across]))
    return (along, slice(None)) if across else (slice(None), along)


def _greyed_outside(match: alignment.Match, suspect: Pixels) -> Pixels:
    """The aligned suspect, grey where it has nothing. White would read as its own paper."""
    inside = cv2.warpAffine(
        np.ones(suspect.shape[:2], np.uint8),
        match.transform,
        match.aligned.shape[1::-1],
        flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP,
    )
    greyed = match.aligned.copy()
    greyed[inside == 0] = OUTSIDE
    return greyed


def _grid(group: list[Pixels]) -> Image.Image:
    pitch, rows = TILE_PX + MARGIN_PX // 3, -(-len(group) // GRID_COLUMNS)
    grid = Image.new("RGB", (pitch * min(len(group), GRID_COLUMNS), pitch * rows), "white")
    for index, pixels in enumerate(group):
        tile, (row, column) = _fitted(pixels, TILE_PX), divmod(index, GRID_COLUMNS)
        left, top = ((pitch - side) // 2 for side in tile.size)
        grid.paste(tile, (column * pitch + left, row * pitch + top))
    return grid


def _sheet(title: str, columns: list[tuple[str, Image.Image]], footer: list[str]) -> bytes:
    """A JPEG of captioned columns. It holds no names, as Pillow's font lacks most scripts."""
    font, footer = ImageFont.load_default(TEXT_PX), list(filter(None, footer))
    widths = [max(image.width, round(font.getlength(caption))) for caption, image in columns]
    lefts = np.cumsum([MARGIN_PX, *(width + MARGIN_PX for width in widths)]).tolist()
    top = MARGIN_PX + 2 * LINE_PX + MARGIN_PX // 2
    bottom = top + max((image.height for _, image in columns), default=0) + MARGIN_PX
    text_width = round(max(map(font.getlength, [title, *footer]))) + 2 * MARGIN_PX
    size = max(lefts[-1], text_width), bottom + LINE_PX * len(footer) + MARGIN_PX // 2
    sheet = Image.new("RGB", size, "white")
    draw = ImageDraw.Draw(sheet)
    draw.text((MARGIN_PX, MARGIN_PX), title, INK, font, stroke_width=0.5)
    for (caption, image), left in zip(columns, lefts, strict=False):
        draw.text((left, top - LINE_PX), caption, INK, font)
        sheet.paste(ImageOps.expand(image, 1, EDGE), (left, top))
    for index, line in enumerate(footer):
        draw.text((MARGIN_PX, bottom + index * LINE_PX), line, INK, font)
    buffer = io.BytesIO()
    sheet.save(buffer, "JPEG", quality=88)
    return buffer.getvalue()
