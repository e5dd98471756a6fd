"""The spectra of one image. Each takes a grey square in [-1, 1]."""

from functools import cache

import cv2
import numpy as np
import pywt
from numpy.typing import NDArray

from coprguard_cli.images.picture import Pixels

Plane = NDArray[np.float32]
Coefficients = NDArray[np.float32 | np.complex64]

SIDE = 128
NOISE_VARIANCE = (5 / 127.5) ** 2
"""What the denoiser takes for noise: 5 levels, the usual choice in PRNU work."""


def prepare(view: Pixels) -> Plane:
    grey = cv2.cvtColor(view, cv2.COLOR_RGB2GRAY).astype(np.float32)
    square: Plane = np.asarray(cv2.resize(grey, (SIDE, SIDE), interpolation=cv2.INTER_AREA))
    return square / np.float32(127.5) - 1


def coefficients(image: Plane) -> dict[str, Coefficients]:
    """Signed and orthonormal. The DFTs have their zero frequency in the centre."""
    approximation, (horizontal, vertical, diagonal) = pywt.dwt2(image, "haar")
    return {
        "dft": _dft(image),
        "dft_high_pass": _dft(image - cv2.medianBlur(image, 3)),
        "dct": np.asarray(cv2.dct(image), np.float32),
        "cA": approximation,
        "cH": horizontal,
        "cV": vertical,
        "cD": diagonal,
    }


def noise_residual(image: Plane) -> Plane:
    """What a Wiener filter in the wavelet domain removes: one image's share of the PRNU."""
    approximation, *levels = pywt.wavedec2(image, "db4", level=4)
    noise = [tuple(_noise_in(band) for band in level) for level in levels]
    residual: Plane = pywt.waverec2([np.zeros_like(approximation), *noise], "db4")
    return residual


def fingerprint(mean_residual: Plane) -> Plane:
    """Row and column means come from codecs that many sources share, so they are removed."""
    centred: Plane = mean_residual - mean_residual.mean(axis=0, keepdims=True)
    centred -= centred.mean(axis=1, keepdims=True)
    return centred


def radial_power(power: Plane) -> Plane:
    """The mean power on each ring of a centred DFT, from zero frequency to the highest."""
    rings = _rings()
    means = np.bincount(rings, power.ravel()) / np.bincount(rings)
    return means[: SIDE // 2 + 1].astype(np.float32)


def _dft(image: Plane) -> Coefficients:
    return np.fft.fftshift(np.fft.fft2(image, norm="ortho")).astype(np.complex64)


def _noise_in(band: Plane) -> Plane:
    local = np.minimum.reduce([cv2.blur(band * band, (size, size)) for size in (3, 5, 7, 9)])
    noise: Plane = band * NOISE_VARIANCE / np.maximum(local, NOISE_VARIANCE)
    return noise


@cache
def _rings() -> NDArray[np.intp]:
    down, across = np.indices((SIDE, SIDE)) - SIDE // 2
    rings: NDArray[np.intp] = np.rint(np.hypot(down, across)).astype(np.intp).ravel()
    return rings
