"""Recognises reposts of the artist's pictures: resized, recompressed, mirrored or cropped.

It compares small grey thumbnails and never looks at the key, so setting copies aside keeps the
statistics valid. A coarse search over crops proposes an original; aligning the two confirms it.
"""

import math
from collections.abc import Iterable, Iterator
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from coprguard_cli.images import display
from coprguard_cli.images.picture import Pixels

Plane = NDArray[np.float32]

THUMBNAIL_SIDE = 64
GRID = 8
SPANS = [
    (float(start), length)
    for length, count in [(1, 1), (0.87, 3), (0.75, 4), (0.64, 5), (0.54, 7), (0.45, 8)]
    for start in np.linspace(0, 1 - length, count)
]
"""Where a crop may start along one side, and its length, as shares of that side."""
SHAPE_TOLERANCE = 0.12
NEAREST, CANDIDATES = 12, 3
PROPOSED, CONFIRMED = 0.8, 0.85


def thumbnail(view: Pixels) -> Pixels:
    return display.shrink(cv2.cvtColor(view, cv2.COLOR_RGB2GRAY), THUMBNAIL_SIDE)[..., 0]


def pack(small: Pixels) -> bytes:
    return cv2.imencode(".png", small)[1].tobytes()


def unpack(data: bytes) -> Pixels:
    return np.asarray(cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_GRAYSCALE))


def outline(small: Pixels, side: int = GRID) -> Plane:
    """The picture's coarse layout as a unit vector, whatever its brightness and contrast."""
    coarse = cv2.resize(small.astype(np.float32), (side, side), interpolation=cv2.INTER_AREA)
    return _unit(coarse.ravel())


class Originals:
    """An index of every crop of every original, in order of shape: 50 kB for each picture."""

    def __init__(self, named: Iterable[tuple[str, Pixels]]) -> None:
        self._parts = [(name, part) for name, small in named for part in _parts(small)]
        lengths = np.log([length for _, length in SPANS])
        narrowing = (lengths - lengths[:, None]).ravel()
        shapes = np.array([_shape(part) + narrowing for _, part in self._parts], np.float32)
        self._order = np.argsort(shapes, axis=None)
        self._shapes = shapes.ravel()[self._order]
        outlines = np.empty((len(self._parts), len(SPANS) ** 2, GRID**2), np.uint8)
        for index, (_, part) in enumerate(self._parts):
            crops = _crops(part.shape[0]) @ part @ _crops(part.shape[1]).T
            by_crop = crops.reshape(len(SPANS), GRID, len(SPANS), GRID).swapaxes(1, 2)
            outlines[index] = _in_bytes(_unit(by_crop.reshape(-1, GRID**2)))
        self._outlines = outlines.reshape(-1, GRID**2)[self._order]

    def find(self, small: Pixels) -> str | None:
        """The name of the picture that this thumbnail is a copy of."""
        suspect = max(_parts(small), key=np.std)
        turns = [suspect, np.ascontiguousarray(suspect[:, ::-1])]
        reach = np.array([-SHAPE_TOLERANCE, SHAPE_TOLERANCE], np.float32) + _shape(suspect)
        first, last = np.searchsorted(self._shapes, reach)
        if first == last:
            return None
        wanted = _in_bytes(np.array([outline(turn) for turn in turns]))
        distances, rows = cv2.batchDistance(
            wanted, self._outlines[first:last], cv2.CV_32F, normType=cv2.NORM_L2SQR, K=NEAREST
        )
        proposals: dict[int, tuple[int, int]] = {}
        for turn, rank in zip(*np.unravel_index(distances.argsort(None), rows.shape), strict=True):
            if 1 - distances[turn, rank] / (2 * 127**2) >= PROPOSED:
                index, crop = divmod(int(self._order[first + rows[turn, rank]]), len(SPANS) ** 2)
                proposals.setdefault(index, (int(turn), crop))
        matches = [
            (_agreement(turns[turn], self._parts[index][1], crop), self._parts[index][0])
            for index, (turn, crop) in list(proposals.items())[:CANDIDATES]
        ]
        agreement, name = max(matches, default=(0.0, ""))
        return name if agreement >= CONFIRMED else None


def _shape(plane: Pixels) -> float:
    return math.log(plane.shape[1] / plane.shape[0])


def _in_bytes(units: Plane) -> Pixels:
    return (units * 127 + 128.5).astype(np.uint8)


def _parts(small: Pixels) -> Iterator[Plane]:
    """The thumbnail, or for a long strip overlapping stretches of it, since sites cut strips."""
    axis, length = int(np.argmax(small.shape)), 2 * min(small.shape)
    spare = small.shape[axis] - length
    if spare <= length // 4:
        yield small.astype(np.float32)
        return
    for start in np.linspace(0, spare, 2 + spare * 5 // length).astype(int):
        yield small.take(range(start, start + length), axis).astype(np.float32)


@cache
def _crops(size: int) -> Plane:
    """(spans x GRID, size): averages the pixels of one side into the cells of every span."""
    edges = np.array([(start + np.linspace(0, length, GRID + 1)) * size for start, length in SPANS])
    covered = np.clip(edges[..., None] - np.arange(size), 0, 1)
    return np.diff(covered, axis=1).reshape(-1, size).astype(np.float32)


def _agreement(suspect: Plane, original: Plane, crop: int) -> float:
    """The correlation of fine detail, once the suspect is aligned with that crop."""
    (top, tall), (left, wide) = (SPANS[span] for span in divmod(crop, len(SPANS)))
    height, width = original.shape
    size = round(wide * width), round(tall * height)
    small = cv2.resize(suspect, size, interpolation=cv2.INTER_AREA)
    warp = np.array([[1, 0, left * width], [0, 1, top * height]], np.float32)
    stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 1e-3)
    try:
        _, found = cv2.findTransformECC(small, original, warp, cv2.MOTION_AFFINE, stop)
    except cv2.error:  # its way of saying that the two do not align
        return 0.0
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    aligned = cv2.warpAffine(original, found, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return float(_detail(small) @ _detail(aligned))


def _detail(plane: Pixels) -> Plane:
    """Contrast is evened out, or two figures with one silhouette would agree."""
    band = cv2.GaussianBlur(plane, (0, 0), 0.7) - cv2.GaussianBlur(plane, (0, 0), 2)
    return _unit((band / (np.sqrt(cv2.GaussianBlur(band * band, (0, 0), 2)) + 2)).ravel())


def _unit(rows: Pixels) -> Plane:
    centred = rows - rows.mean(axis=-1, keepdims=True)
    unit: Plane = centred / (np.linalg.norm(centred, axis=-1, keepdims=True) + 1e-3)
    return unit
