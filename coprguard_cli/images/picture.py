"""A decoded picture, with all that is needed to write the same kind of file again."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from coprguard_cli.errors import CoprGuardError, UnsuitableError

Pixels = NDArray[Any]
"""(height, width, channels), of uint8 or uint16."""
Format = Literal["PNG", "JPEG", "WEBP", "AVIF", "TIFF", "BMP"]

GREY, RGB, CMYK = 1, 3, 4
MOST_PIXELS = 300_000_000
SHORTEST_SIDE = 128
MOST_ELONGATED = 100


@dataclass(frozen=True)
class Metadata:
    profile: bytes | None = None
    dpi: tuple[float, float] | None = None
    exif: bytes | None = None
    xmp: bytes | None = None
    iptc: bytes | None = None
    comment: bytes | None = None
    png_chunks: tuple[tuple[bytes, bytes], ...] = ()
    """Text, gamma and colour chunks, as they were stored."""
    has_preview: bool = False
    """The file held a second, smaller copy of the picture. No writer passes it on."""
    has_position: bool = False
    """The file held a GPS position outside `exif` and `xmp`. No writer passes it on."""


@dataclass(frozen=True)
class Picture:
    colour: Pixels
    """As stored, with 1 (grey), 3 (RGB) or 4 (CMYK) channels."""
    alpha: Pixels | None
    format: Format
    orientation: int = 1
    """The EXIF code of the turn from stored to displayed."""
    metadata: Metadata = field(default_factory=Metadata)
    encoding: dict[str, Any] = field(default_factory=dict)
    """The writer's options that reproduce the original's quality."""
    file_size: int = 0
    """Of the original in bytes, which the writer stays near. 0 for a converted copy."""
    unwritable: str = ""
    """Why the picture cannot be written back faithfully in its own format, if so."""

    @property
    def channels(self) -> int:
        return int(self.colour.shape[2])

    @property
    def white(self) -> int:
        return int(np.iinfo(self.colour.dtype).max)

    def samples(self) -> Pixels:
        """Colour and alpha interleaved, with no channel axis for plain grey."""
        if self.alpha is not None:
            return np.concatenate([self.colour, self.alpha], axis=2)
        return self.colour[..., 0] if self.channels == GREY else self.colour


def split_alpha(samples: Pixels, *, cmyk: bool = False) -> tuple[Pixels, Pixels | None]:
    samples = np.atleast_3d(samples)
    count = CMYK if cmyk else RGB if samples.shape[2] >= RGB else GREY
    alpha = samples[..., count : count + 1].copy() if samples.shape[2] > count else None
    return np.ascontiguousarray(samples[..., :count]), alpha


def check_size(width: int, height: int) -> None:
    if width * height > MOST_PIXELS:
        raise CoprGuardError(
            f"too large: {width * height / 1e6:.0f} megapixels, and the limit is "
            f"{MOST_PIXELS // 10**6}; export a smaller copy"
        )
    if min(width, height) < SHORTEST_SIDE:
        raise UnsuitableError(
            f"too small to carry a mark ({width} x {height} px); "
            f"export it with at least {SHORTEST_SIDE} px on each side"
        )
    if max(width, height) > MOST_ELONGATED * min(width, height):
        raise UnsuitableError("too long for its width; cut it into shorter strips")
