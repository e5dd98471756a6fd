"""A decoded picture, with all that is needed to write the same kind of file again."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from coprguard_cli.images.colour.space import ColourSpace
from coprguard_cli.images.losses import Loss
from coprguard_cli.images.metadata.credits import Blocks, Credits

Pixels = NDArray[Any]
"""(height, width, channels), of uint8 or uint16."""
Format = Literal["PNG", "JPEG", "WEBP", "AVIF", "TIFF", "BMP"]
"""What copies are written in."""

GREY, RGB, CMYK = 1, 3, 4
MOST_PIXELS = 300_000_000
SHORTEST_SIDE = 128
"""Of a picture that is marked, in pixels."""
MOST_ELONGATED = 100
"""The long side over the short one."""


@dataclass(frozen=True)
class Picture:
    """As `read.decode` gives it: upright, and in the tones in which it is displayed."""

    colour: Pixels
    """With 1 (grey), 3 (RGB) or 4 (CMYK) channels."""
    alpha: Pixels | None
    format: Format
    """Of its copy."""
    space: ColourSpace = field(default_factory=ColourSpace)
    """Of the samples in the file."""
    bits: int | None = None
    """Of a sample in the file, where `colour` may have more."""
    dpi: tuple[float, float] | None = None
    blocks: Blocks = field(default_factory=Blocks)
    """The original's metadata, which no writer looks at."""
    credits: Credits = field(default_factory=Credits)
    """The copy's metadata."""
    removed: frozenset[Loss] = frozenset()
    """What the original holds and the copy will not."""
    selections: Pixels | None = None
    """A TIFF's channels that are neither colour nor transparency."""
    encoding: dict[str, Any] = field(default_factory=dict)
    """The writer's options that reproduce the original's quality."""
    file_size: int = 0
    """Of the original in bytes, which the writer stays near. 0 if it was in another format."""
    first_of: Literal["frames", "pages"] | None = None
    """Set if the file holds more pictures than this one."""
    reduced_from: tuple[int, int] | None = None
    """The full width and height, if it was decoded at less."""
    orientation: int = 1
    """The EXIF code of the turn that makes it upright. Only a format's own decoder leaves one."""

    @property
    def size(self) -> tuple[int, int]:
        """Width and height."""
        return self.colour.shape[1], self.colour.shape[0]

    @property
    def channels(self) -> int:
        return int(self.colour.shape[2])

    @property
    def is_transparent(self) -> bool:
        """Anywhere, and even in part."""
        return self.alpha is not None and bool(self.alpha.min() < self.white)

    @property
    def white(self) -> int:
        return int(np.iinfo(self.colour.dtype).max)

    @property
    def depth(self) -> int:
        """The bits of a sample in the file."""
        return self.bits or self.white.bit_length()

    def samples(self) -> Pixels:
        """Colour and alpha interleaved, with no channel axis for plain grey."""
        if self.alpha is not None:
            return np.concatenate([self.colour, self.alpha], axis=2)
        return self.colour[..., 0] if self.channels == GREY else self.colour


def split_alpha(samples: Pixels, *, cmyk: bool = False) -> tuple[Pixels, Pixels | None]:
    samples = np.atleast_3d(samples)
    count = CMYK if cmyk else RGB if samples.shape[2] >= RGB else GREY
    alpha = samples[..., count : count + 1].copy() if samples.shape[2] > count else None
    return np.require(samples[..., :count], requirements=["C", "W"]), alpha


def rescaled(samples: Pixels, bits: int, to_bits: int) -> Pixels:
    """Samples of one depth at another, with white still white."""
    levels = np.arange(2 ** (8 if bits <= 8 else 16)) * ((2**to_bits - 1) / (2**bits - 1))
    table = np.rint(levels).clip(0, 2**to_bits - 1).astype(np.uint8 if to_bits <= 8 else np.uint16)
    return np.asarray(table[samples])


def unmultiplied(colour: Pixels, alpha: Pixels) -> Pixels:
    """Colour that was stored multiplied by its alpha, without that factor."""
    white = np.iinfo(colour.dtype).max
    straight = colour * (np.float32(white) / np.maximum(alpha, 1))
    return np.asarray(np.rint(straight.clip(0, white)).astype(colour.dtype))
