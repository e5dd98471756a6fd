"""Draws rows of images on one sheet."""

from collections.abc import Iterable
from pathlib import Path

from PIL import Image, ImageDraw

CELL_PX, LABEL_PX = 192, 20


def opened(paths: Iterable[Path]) -> Iterable[Image.Image]:
    return (Image.open(path).convert("RGB") for path in paths)


def sheet(rows: dict[str, list[Image.Image]], path: Path, cell_px: int = CELL_PX) -> None:
    """Save the rows, each under its label."""
    height = cell_px + LABEL_PX
    page = Image.new("RGB", (cell_px * max(map(len, rows.values())), height * len(rows)), "white")
    for row, (label, images) in enumerate(rows.items()):
        ImageDraw.Draw(page).text((4, row * height + 2), label, "black", font_size=14)
        for column, image in enumerate(images):
            corner = column * cell_px, row * height + LABEL_PX
            page.paste(image.resize((cell_px, cell_px)), corner)
    page.save(path)
