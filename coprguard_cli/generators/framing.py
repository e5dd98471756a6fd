"""How trainers scale, flip and crop a picture. The probe must repeat that to a pixel or two."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np

from coprguard_cli.generators.metadata import Size
from coprguard_cli.images.picture import Pixels
from coprguard_cli.mark.canvas import Plane

Buckets = Callable[[Size], list[Size]]
"""From a picture's size to the sizes to which one trainer may have brought it, likeliest first."""

KOHYA_STEP = 64
FINER_STEPS = 32, 16
"""A bucket's sides are multiples of this many pixels: in kohya's trainer, and in ai-toolkit."""
LONGEST_RATIO = 4
NEAR_RATIO = 1.15
"""A recorded bucket within this factor of a picture's shape is tried, besides the nearest."""


@dataclass(frozen=True)
class Framing:
    """A picture is scaled to `scaled`, then flipped, then cropped to `bucket`."""

    scaled: Size
    bucket: Size
    left: int
    top: int
    flipped: bool = False

    @classmethod
    def centred(cls, size: Size, bucket: Size, flipped: bool = False) -> Framing:
        """Scale to cover the bucket and crop the centre, as most trainers do."""
        scale = max(bucket[0] / size[0], bucket[1] / size[1])
        width, height = (int(side * scale + 0.5) for side in size)
        left = (width - bucket[0] + flipped) // 2  # trainers flip after they crop
        return cls((width, height), bucket, left, (height - bucket[1]) // 2, flipped)

    def __str__(self) -> str:
        (width, height), (across, down) = self.scaled, self.bucket
        flip = "flipped, " * self.flipped
        return f"{width}x{height}, {flip}{across}x{down} from {self.left},{self.top}"

    @property
    def slack(self) -> int:
        """How far the crop can slide, in pixels. It can along one side only."""
        return max(self.scaled[0] - self.bucket[0], self.scaled[1] - self.bucket[1])

    @property
    def offset(self) -> int:
        return self.left + self.top

    @property
    def slides_across(self) -> bool:
        return self.scaled[0] > self.bucket[0]

    def slid(self, offset: int) -> Framing:
        return replace(self, left=offset) if self.slides_across else replace(self, top=offset)

    def nudged(self, across: int, down: int) -> Framing:
        return replace(self, left=self.left + across, top=self.top + down)

    def scale(self, picture: Pixels) -> Pixels:
        method = cv2.INTER_AREA if self.scaled[1] <= len(picture) else cv2.INTER_LANCZOS4
        return cv2.resize(picture, self.scaled, interpolation=method)

    def apply(self, picture: Pixels) -> Pixels:
        """What the trainer saw. Beyond the picture, its last row and column are repeated."""
        scaled = self.scale(picture)[:, :: -1 if self.flipped else 1]
        rows = scaled.take(self.top + np.arange(self.bucket[1]), 0, mode="clip")
        return np.asarray(
            rows.take(self.left + np.arange(self.bucket[0]), 1, mode="clip"), np.uint8
        )

    def undo(self, plane: Plane) -> Plane:
        """Put a plane over the crop back in the whole frame, with zeros around."""
        whole = np.zeros(self.scaled[::-1], np.float32)
        whole[self.top : self.top + self.bucket[1], self.left : self.left + self.bucket[0]] = plane
        return np.ascontiguousarray(whole[:, ::-1]) if self.flipped else whole


def recorded(buckets: Iterable[Size]) -> Buckets:
    """For a file that lists its buckets. A picture goes to the nearest in shape, as a rule."""
    listed = list(buckets)

    def likeliest(size: Size) -> list[Size]:
        ratio = size[0] / size[1]
        nearest, *others = sorted(listed, key=lambda bucket: abs(bucket[0] / bucket[1] - ratio))
        near = [b for b in others[:2] if 1 / NEAR_RATIO < b[0] / b[1] / ratio < NEAR_RATIO]
        return [nearest, *near]

    return likeliest


def usual(side: int) -> list[tuple[Buckets, bool]]:
    """Each trainer's way at an area of side x side, and whether some crop that off centre."""
    return [
        (partial(_kohya, side), True),  # OneTrainer's are alike, with a random offset
        (lambda size: [(side, side)], True),  # diffusers' scripts
        (partial(_rounded_down, side), False),  # kohya's, when told not to enlarge
        *((partial(_rounded, side, step), False) for step in FINER_STEPS),
    ]


def _kohya(side: int, size: Size) -> list[Size]:
    widths = range(KOHYA_STEP, 2 * side + 1, KOHYA_STEP)
    buckets = [(w, min(2 * side, side**2 // w // KOHYA_STEP * KOHYA_STEP)) for w in widths]
    buckets = [bucket for bucket in buckets if min(bucket) * LONGEST_RATIO >= max(bucket)]
    return recorded([(side, side), *buckets, *((h, w) for w, h in buckets)])(size)[:1]


def _rounded_down(side: int, size: Size) -> list[Size]:
    """One side is rounded down and the other follows it: whichever way keeps the shape better."""

    def down(length: float) -> int:
        return max(KOHYA_STEP, int(length + 0.5) // KOHYA_STEP * KOHYA_STEP)

    ratio = _ratio(size)
    width, height = down(side * math.sqrt(ratio)), down(side / math.sqrt(ratio))
    return recorded([(down(height * ratio), height), (width, down(width / ratio))])(size)[:1]


def _rounded(side: int, step: int, size: Size) -> list[Size]:
    stretch = math.sqrt(_ratio(size))
    width, height = (max(1, round(side * f / step)) * step for f in (stretch, 1 / stretch))
    return [(width, height)]


def _ratio(size: Size) -> float:
    return min(max(size[0] / size[1], 1 / LONGEST_RATIO), LONGEST_RATIO)
