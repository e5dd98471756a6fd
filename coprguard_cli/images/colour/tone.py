"""Recodes samples between a file's tone curve and sRGB's.

One level in the shadows of a linear-light file is many levels on the screen. So such files are
marked, and read, in the tones in which they are displayed.
"""

from functools import lru_cache
from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray

from coprguard_cli.images.colour import icc
from coprguard_cli.images.colour.space import HLG, PQ, ColourSpace, pq_on_ordinary_screen

WHITE = 65535
ORDINARY_GREYS = 24 / 255
"""How far from itself mid-grey may be displayed. Gammas of 1.8 to 2.6 are within this."""


@lru_cache(32)
def curve(space: ColourSpace) -> NDArray[np.float64] | None:
    """The displayed value of each 16-bit sample, both up to 65535. None for an ordinary curve."""
    middle = _displayed(space, np.array([0.5]))
    if middle is None or not abs(middle[0] - 0.5) > ORDINARY_GREYS:
        return None
    shown = _displayed(space, np.linspace(0, 1, WHITE + 1))
    if shown is None or not (shown[0] < 0.1 and shown[-1] > 0.9 and np.diff(shown).min() > -1e-4):
        return None  # what cannot be undone is left as it is
    return np.maximum.accumulate(shown.clip(0, 1)) * WHITE


def to_displayed(samples: NDArray[Any], shown: NDArray[np.float64]) -> NDArray[np.uint16]:
    """From 8 or 16 bits. Always to 16, so that the way back loses nothing."""
    step = WHITE // np.iinfo(samples.dtype).max
    return np.asarray(np.rint(shown[::step]).astype(np.uint16)[samples])


def to_stored(samples: NDArray[Any], shown: NDArray[np.float64]) -> NDArray[np.uint16]:
    """From 16 bits to 16."""
    levels = np.arange(WHITE + 1)
    stored = np.interp(levels, shown, levels)
    stored[0] = 0  # several samples may display as black
    return np.asarray(np.rint(stored).astype(np.uint16)[samples])


def _displayed(space: ColourSpace, greys: NDArray[np.float64]) -> NDArray[np.float64] | None:
    if space.transfer == PQ:
        light = pq_on_ordinary_screen(greys)
        return np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    # HLG is made to look right on an ordinary screen, and a table's curves cannot be replaced.
    if space == ColourSpace() or space.transfer == HLG or b"A2B0" in icc.tags(space.profile or b""):
        return None
    profile = space.as_profile(grey=False)
    if profile is None:
        return None
    ramp = np.repeat(greys.astype(np.float32), 3).reshape(1, -1, 3)
    try:
        shown = imagecodecs.cms_transform(
            ramp, profile, imagecodecs.cms_profile("srgb"), colorspace="rgb", outcolorspace="rgb"
        )
    except imagecodecs.CmsError, ValueError:  # viewers ignore a broken profile too
        return None
    return np.asarray(shown[0, :, 1], np.float64)
