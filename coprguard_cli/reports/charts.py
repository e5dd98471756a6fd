"""The geometry of the report's histograms, which the template draws as SVG."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

WIDTH, HEIGHT, BINS = 640, 130, 48


@dataclass(frozen=True)
class Histogram:
    bars: list[tuple[str, float, float]]
    """Series, left edge and height, in the drawing's units."""
    ticks: list[tuple[float, str]]
    line: float
    bar_width: float = WIDTH / BINS


def histogram(series: dict[str, Sequence[float]], line: float) -> Histogram:
    """Each series is scaled to its own tallest bar. `line` is a value to point out."""
    values = [line, 0.0, *(value for row in series.values() for value in row)]
    margin = 0.12 * (max(values) - min(values)) + 1e-6
    low, high = min(values) - margin / 3, max(values) + margin

    def across(value: float) -> float:
        return round((value - low) / (high - low) * WIDTH, 1)

    bars = []
    for name, row in series.items():
        counts, edges = np.histogram(row, BINS, (low, high))
        for count, edge in zip(counts, edges, strict=False):
            bars += (
                [(name, across(edge), round(max(2, HEIGHT * count / counts.max()), 1))]
                if count
                else []
            )
    step = next(s for s in (0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20) if (high - low) / s <= 9)
    ticks = np.arange(np.ceil(low / step), high / step) * step + 0.0
    return Histogram(bars, [(across(tick), f"{tick:g}") for tick in ticks], across(line))
