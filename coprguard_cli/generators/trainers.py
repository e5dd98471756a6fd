"""The size to which each well-known trainer brings a picture, and the bucket that it cuts out."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import product

from coprguard_cli.generators.framing import LONGEST_RATIO, Framing
from coprguard_cli.generators.metadata import Size

Trainer = Callable[[Size], list[Framing]]
"""From the size of a published copy to the centre crops that may have been made of it."""

STEP = 64
"""A bucket's sides are multiples of this many pixels, unless a trainer says otherwise."""
SDXL_SIDE = 1024
SDXL_LONG_SIDES = {
    1024: (1024,),
    960: (1024, 1088),
    896: (1088, 1152),
    832: (1152, 1216),
    768: (1280, 1344),
    704: (1344, 1408, 1472),
    640: (1536, 1600),
    576: (1664, 1728, 1792),
    512: (1856, 1920, 1984, 2048),
}
"""The buckets in which SDXL was trained, by their short side."""
ONETRAINER_RATIOS = 1, 1.25, 1.5, 1.75, 2, 2.5, 3, 3.5, 4
NEAR_RATIO = 1.15
"""A recorded bucket within this factor of a picture's shape is tried, besides the nearest."""
SITE_WIDTHS, SITE_LONG_SIDES = (720, 800, 850, 1024, 1080), (1200, 1280)
"""To which sites often shrink a picture, in pixels."""


def usual(side: int, unit: int, *, sd1: bool = False) -> list[tuple[Trainer, bool]]:
    """Each trainer at an area of side x side, and whether it may crop off centre.

    The model takes sides that are multiples of `unit`. `sd1` is for one made for less than 1024 px.
    """
    trainers: list[tuple[Callable[[Size], Framing], bool]] = [
        (partial(kohya, side), False),
        (partial(square, side), True),
        (partial(_kohya_unenlarged, side), False),
        (partial(_onetrainer, side, unit if sd1 else STEP), True),
        (partial(_toolkit, side, 2 * unit), False),
        (partial(_toolkit_by_table, side, 2 * unit), False),
    ]
    return [(partial(_alone, trainer), slides) for trainer, slides in trainers]


def recorded(buckets: Sequence[Size], *, enlarges: bool = False) -> Trainer:
    """For a file that lists its buckets. A picture goes to the nearest in shape, as a rule.

    Unless kohya `enlarges`, it trims a small picture to a bucket at whatever size it came in.
    """

    def likeliest(size: Size) -> list[Framing]:
        nearest, *others = _by_shape(buckets, size)
        near = [b for b in others[:2] if 1 / NEAR_RATIO < _ratio(b) / _ratio(size) < NEAR_RATIO]
        found = [Framing.centred(size, bucket) for bucket in (nearest, *near)]
        for shown in () if enlarges else _on_sites(size):
            trims = (Framing.within(shown, bucket) for bucket in buckets)
            found += [at for at in trims if all(0 <= spare < STEP for spare in at.spare)]
        return list(dict.fromkeys(found))

    return likeliest


def kohya(side: int, size: Size) -> Framing:
    widths = range(STEP, 2 * side + 1, STEP)
    buckets = [(width, min(2 * side, _floored(side**2 / width, STEP))) for width in widths]
    buckets = [bucket for bucket in buckets if min(bucket) * LONGEST_RATIO >= max(bucket)]
    return Framing.centred(size, _by_shape([(side, side), *_both_ways(buckets)], size)[0])


def square(side: int, size: Size) -> Framing:
    """That of diffusers' scripts."""
    return Framing.centred(size, (side, side), rounding=math.floor)


def _kohya_unenlarged(side: int, size: Size) -> Framing:
    """One side is rounded down and the other follows it: whichever way keeps the shape better."""
    if math.prod(size) <= side**2 and min(size) >= STEP:
        return Framing.within(size, (_floored(size[0], STEP), _floored(size[1], STEP)))
    ratio = _ratio(size)
    width, height = (_floored(length + 0.5, STEP) for length in _of_area(side**2, ratio))
    by_height = _floored(height * ratio + 0.5, STEP), height
    by_width = width, _floored(width / ratio + 0.5, STEP)
    return Framing.centred(size, _by_shape([by_height, by_width], size)[0])


def _onetrainer(side: int, step: int, size: Size) -> Framing:
    exact = (_of_area(side**2, ratio) for ratio in ONETRAINER_RATIOS)
    buckets = _both_ways((round(w / step) * step, round(h / step) * step) for w, h in exact)
    height, width = _by_shape(buckets, size[::-1])[0]
    return Framing.centred(size, (width, height))


def _toolkit(side: int, step: int, size: Size) -> Framing:
    """ai-toolkit rounds each side up or down, to keep the area as nearly as the limit allows."""
    area = min(math.prod(size), side**2)
    lengths = _of_area(area, _ratio(size))
    widths, heights = ((_floored(n, step), math.ceil(n / step) * step) for n in lengths)
    buckets = [bucket for bucket in product(widths, heights) if math.prod(bucket) <= side**2]
    bucket = min(buckets, key=lambda bucket: abs(math.prod(bucket) - area))
    return Framing.centred(size, bucket, rounding=math.ceil)


def _toolkit_by_table(side: int, step: int, size: Size) -> Framing:
    """Its earlier releases scale SDXL's buckets, and take the one that cuts off the least."""
    scale = min(side, math.isqrt(math.prod(size))) / SDXL_SIDE
    buckets = _both_ways(
        (_floored(long * scale, step), _floored(short * scale, step))
        for short, longs in SDXL_LONG_SIDES.items()
        for long in longs
    )

    def cut_off(bucket: Size) -> int:
        at = Framing.centred(size, bucket, rounding=math.floor)
        return at.spare[0] * at.scaled[1] + at.spare[1] * at.scaled[0]

    return Framing.centred(size, min(buckets, key=cut_off), rounding=math.ceil)


def _alone(trainer: Callable[[Size], Framing], size: Size) -> list[Framing]:
    return [trainer(size)]


def _on_sites(size: Size) -> list[Size]:
    scales = [width / size[0] for width in SITE_WIDTHS] + [n / max(size) for n in SITE_LONG_SIDES]
    return [(round(size[0] * s), round(size[1] * s)) for s in (1, *scales) if s <= 1]


def _by_shape(buckets: Iterable[Size], size: Size) -> list[Size]:
    return sorted(buckets, key=lambda bucket: abs(_ratio(bucket) - _ratio(size)))


def _both_ways(buckets: Iterable[Size]) -> list[Size]:
    return [turned for width, height in buckets for turned in ((width, height), (height, width))]


def _of_area(area: int, ratio: float) -> tuple[float, float]:
    return math.sqrt(area * ratio), math.sqrt(area / ratio)


def _floored(length: float, step: int) -> int:
    return max(1, int(length / step)) * step


def _ratio(size: Size) -> float:
    return size[0] / size[1]
