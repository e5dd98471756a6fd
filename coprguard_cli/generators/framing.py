"""One scale, crop and flip of a picture. The probe must repeat a trainer's to a pixel or two."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np

from coprguard_cli.generators.metadata import Size
from coprguard_cli.images.picture import Pixels
from coprguard_cli.mark.canvas import Plane

LONGEST_RATIO = 4
"""Of a bucket's sides."""


@dataclass(frozen=True)
class Framing:
    """A picture is scaled to `scaled`, then flipped, then cropped to `bucket`."""

    scaled: Size
    bucket: Size
    left: int
    top: int
    flipped: bool = False
    without_alpha: bool = False
    """Trainers show the colour under transparency, unless a site has put the picture on white."""

    @classmethod
    def centred(
        cls, size: Size, bucket: Size, rounding: Callable[[float], int] = lambda n: int(n + 0.5)
    ) -> Framing:
        """Scale to cover the bucket and crop the centre, as most trainers do."""
        width = max(bucket[0], rounding(size[0] * bucket[1] / size[1]))
        height = max(bucket[1], rounding(size[1] * bucket[0] / size[0]))
        return cls.within((width, height), bucket)

    @classmethod
    def within(cls, scaled: Size, bucket: Size) -> Framing:
        """The centre of a picture that has this size already."""
        return cls(scaled, bucket, (scaled[0] - bucket[0]) // 2, (scaled[1] - bucket[1]) // 2)

    def __str__(self) -> str:
        (width, height), (across, down) = self.scaled, self.bucket
        changes = "without alpha, " * self.without_alpha + "flipped, " * self.flipped
        return f"{width}x{height}, {changes}{across}x{down} from {self.left},{self.top}"

    @property
    def spare(self) -> Size:
        """The pixels that are cut off, across and down."""
        return self.scaled[0] - self.bucket[0], self.scaled[1] - self.bucket[1]

    @property
    def slack(self) -> int:
        """How far the crop can slide, in pixels. One that is cut both ways stays where it is."""
        return 0 if all(self.spare) else max(self.spare)

    @property
    def offset(self) -> int:
        return self.left + self.top

    def slid(self, offset: int) -> Framing:
        return replace(self, left=offset) if self.spare[0] else replace(self, top=offset)

    def mirrored(self) -> Framing:
        """The same crop turned over, as trainers flip after they crop."""
        return replace(self, left=self.spare[0] - self.left, flipped=not self.flipped)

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
