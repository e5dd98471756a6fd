"""The values that options take. Kept free of imports, so that help is quick."""

from typing import Literal

Strength = Literal["subtle", "standard", "strong"]
WebFormat = Literal["png", "jpeg", "webp", "avif"]
Device = Literal["auto", "cpu", "cuda"]

DEFAULT_RATE = 0.001
"""The share of clean images that the threshold may flag."""
DEFAULT_SAMPLES = 64
"""The images that an audit of a model file draws."""
THRESHOLD_HELP = "Pass a score between 0 and 1, such as --threshold 0.1, or leave it out."
