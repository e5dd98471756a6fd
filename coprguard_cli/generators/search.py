"""Finds the scale, crop and flip at which a model saw each picture. No key is involved.

The guide is the gap: how much lower the model's loss is than its base's. A style lowers it at any
crop, but a picture that was learned by heart has a peak at the very crop that was trained on.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from statistics import fmean
from typing import Protocol

from coprguard_cli.generators import trainers
from coprguard_cli.generators.framing import Framing
from coprguard_cli.generators.metadata import Size, Training
from coprguard_cli.generators.trainers import Trainer

PILOTS = 4
"""The pictures, those with the largest gap, on which each trainer's way is tried."""
SLIDING_GAIN = 1.5
"""Sliding the crop finds some peak by chance, so it must beat the centre by this factor."""
FLIPPED_SHARE = 0.4
"""Flipped pictures are probed too if their peaks reach this share of the others'."""
MOST_WINDOWS = 24
"""Crops a whole period apart that are tried, at most."""


class Gauge(Protocol):
    """Measures the gap of a picture, which it knows by its number."""

    cell: int
    period: int
    """As a `Generator` has them."""
    sizes: Sequence[Size]
    """Of each picture's published copy."""

    def is_transparent(self, picture: int) -> bool: ...

    def gap(self, picture: int, at: Framing, *, sliding: bool = False) -> float: ...

    def peak(self, picture: int, at: Framing) -> float:
        """The gap, less that half a cell away."""


@dataclass(frozen=True)
class Way:
    """How a trainer treated all of its pictures."""

    crops: Trainer
    slides: bool = False
    """Each was cropped at an offset of its own, and not in the centre."""
    flips: bool = False


def ways(training: Training, sides: Sequence[int], unit: int) -> list[Way]:
    """Those that the metadata leaves open, the likeliest first.

    The first of `sides` is the model's own. It takes only multiples of `unit`, so other buckets
    were never used.
    """
    if buckets := [size for size in training.buckets if not (size[0] % unit or size[1] % unit)]:
        known = [(trainers.recorded(buckets, enlarges=training.no_upscale is False), True)]
    else:
        sd1 = sides[0] < trainers.SDXL_SIDE
        known = [trainer for side in sides for trainer in trainers.usual(side, unit, sd1=sd1)]
    slides = [False, True] if training.random_crop is None else [training.random_crop]
    flips = bool(training.flips)
    return [Way(t, s, flips) for s in slides for t, may_slide in known if may_slide or not s]


def choose(
    gauge: Gauge, candidates: list[Way], *, try_flips: bool, done: Callable[[int, int], None]
) -> Way:
    """The way that gives the highest peaks. `done` is told the steps taken, and those in all."""
    if len(candidates) == 1 and not try_flips:
        return candidates[0]
    count, gaps, scores = len(gauge.sizes), list[float](), list[float]()
    for picture, size in enumerate(gauge.sizes):
        done(picture, count + len(candidates))
        gaps.append(gauge.gap(picture, candidates[0].crops(size)[0]))
    pilots = sorted(range(count), key=lambda picture: -gaps[picture])[:PILOTS]

    def height(way: Way, flipped: bool = False) -> float:
        return fmean(gauge.peak(picture, find(gauge, picture, way, flipped)) for picture in pilots)

    for way in candidates:
        done(count + len(scores), count + len(candidates))
        scores.append(max(0, height(way)) / (SLIDING_GAIN if way.slides else 1))
    best = candidates[scores.index(max(scores))]
    if try_flips:
        return replace(best, flips=height(best, flipped=True) > FLIPPED_SHARE * abs(height(best)))
    return best


def views(gauge: Gauge, picture: int, way: Way) -> list[Framing]:
    """The likeliest crop of a picture; and of its mirror image, if the trainer flipped."""
    return [find(gauge, picture, way, flipped) for flipped in (False, True)[: 1 + way.flips]]


def find(gauge: Gauge, picture: int, way: Way, flipped: bool) -> Framing:
    found = [at.mirrored() if flipped else at for at in way.crops(gauge.sizes[picture])]
    if gauge.is_transparent(picture):
        found += [replace(at, without_alpha=True) for at in found]
    found = [_slide(gauge, picture, at) for at in found] if way.slides else found
    return max(found, key=lambda at: gauge.peak(picture, at)) if found[1:] else found[0]


def steps(gauge: Gauge, picture: int, way: Way) -> tuple[int, int]:
    """About how many encodings and gaps `find` and one `peak` take."""
    size, encodings, gaps = gauge.sizes[picture], 0, 0
    for at, _ in product(way.crops(size), range(1 + way.flips)):
        slack = at.slack * way.slides
        coarse = min(slack, gauge.period) // max(1, gauge.cell // 2)
        encodings += 2 + min(slack, gauge.cell)
        gaps += 2 + coarse + min(slack // gauge.period, MOST_WINDOWS) + min(slack, gauge.cell // 2)
    return encodings, gaps


def _slide(gauge: Gauge, picture: int, start: Framing) -> Framing:
    """A denoiser hardly minds a shift by its period. So one period is searched by half cells, then
    the whole slack by periods, then ever finer steps around the best."""

    def best(offsets: Iterable[int]) -> int:
        within = [offset for offset in offsets if 0 <= offset <= start.slack]
        return max(within, key=lambda o: gauge.gap(picture, start.slid(o), sliding=True))

    if not start.slack:
        return start
    period, step = gauge.period, max(1, gauge.cell // 2)
    first = max(0, start.offset - period // 2)
    offset = best(range(first, first + period, step))
    windows = range(offset % period, start.slack + 1, period)
    offset = best([offset, *windows[:: 1 + len(windows) // MOST_WINDOWS]])
    while step := step // 2:
        offset = best([offset, offset - step, offset + step])
    return start.slid(offset)
