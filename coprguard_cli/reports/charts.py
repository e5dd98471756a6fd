"""The geometry of the report's histogram, which the template draws as SVG."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

WIDTH, HEIGHT, BINS, MOST_TICKS = 640, 130, 48, 9


@dataclass(frozen=True)
class Histogram:
    bars: list[tuple[float, float]]
    """Left edge and height, in the drawing's units."""
    ticks: list[tuple[float, str]]
    line: float
    bar_width: float = WIDTH / BINS


def histogram(z_scores: Sequence[float], line: float) -> Histogram:
    """`line` is a value to point out."""
    values = [line, 0.0, *z_scores]
    margin = 0.12 * (max(values) - min(values))
    low, high = min(values) - margin / 3, max(values) + margin

    def across(value: float) -> float:
        return round((value - low) / (high - low) * WIDTH, 1)

    counts, edges = np.histogram(z_scores, BINS, (low, high))
    bars = [
        (across(edge), round(max(2, HEIGHT * count / counts.max()), 1))
        for count, edge in zip(counts, edges, strict=False)
        if count
    ]
    step = next((s for s in (1, 2, 5, 10) if (high - low) / s <= MOST_TICKS), 20)
    ticks = np.arange(np.ceil(low / step), high / step) * step + 0.0
    return Histogram(bars, [(across(tick), f"{tick:g}") for tick in ticks], across(line))
