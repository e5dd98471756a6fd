"""A colour space as a file states it, and the same space in the terms of any other container."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from coprguard_cli.images.colour import icc
from coprguard_cli.images.colour.icc import Chromaticities

# Code points of ITU-T H.273, which PNG calls cICP and AVIF nclx.
BT709, UNSPECIFIED = 1, 2
SRGB_TRANSFER, PQ, HLG = 13, 16, 18
D65, ILLUMINANT_C = (0.3127, 0.3290), (0.310, 0.316)
PRIMARIES: dict[int, Chromaticities] = {
    BT709: (*D65, 0.64, 0.33, 0.30, 0.60, 0.15, 0.06),
    4: (*ILLUMINANT_C, 0.67, 0.33, 0.21, 0.71, 0.14, 0.08),
    5: (*D65, 0.64, 0.33, 0.29, 0.60, 0.15, 0.06),
    6: (*D65, 0.63, 0.34, 0.31, 0.595, 0.155, 0.07),
    7: (*D65, 0.63, 0.34, 0.31, 0.595, 0.155, 0.07),
    8: (*ILLUMINANT_C, 0.681, 0.319, 0.243, 0.692, 0.145, 0.049),
    9: (*D65, 0.708, 0.292, 0.170, 0.797, 0.131, 0.046),
    11: (0.314, 0.351, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06),
    12: (*D65, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06),
    22: (*D65, 0.63, 0.34, 0.295, 0.605, 0.155, 0.077),
}
VIDEO_TRANSFERS = {1, 6, 14, 15}
"""Chromium displays these with a gamma of 2.4 in a PNG, but with sRGB's curve in an AVIF."""
GAMMAS = {4: 2.2, 5: 2.8, 8: 1.0, 17: 2.6} | dict.fromkeys(VIDEO_TRANSFERS, 2.4)
TRANSFERS = {SRGB_TRANSFER, PQ, HLG, *GAMMAS}
SRGB_CURVE = icc.power_curve(2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045)
RGB_FULL_RANGE = bytes([0, 1])
"""The last two code points, matrix and range, of samples that are decoded already."""
PAPER_WHITE_NITS, PQ_PEAK_NITS = 203, 10_000
CURVE_SAMPLES = 1024


@dataclass(frozen=True)
class ColourSpace:
    """With nothing stated, sRGB. Of the first three statements, the first that is there counts."""

    cicp: tuple[int, int] | None = None
    """The code points of the primaries and the transfer."""
    profile: bytes | None = None
    gamma: float | None = None
    """The power from samples to light, with `chromaticities`."""
    chromaticities: Chromaticities | None = None
    light_levels: tuple[int, int] | None = None
    """Of HDR: the brightest pixel and the mean, in nits. Displays choose their tone map by it."""

    @property
    def code_points(self) -> tuple[int, int] | None:
        """`cicp`, or the one inside the profile of an HDR picture."""
        primaries, transfer = icc.tags(self.profile or b"").get(b"cicp", b"").ljust(10)[8:10]
        return self.cicp or ((primaries, transfer) if transfer in (PQ, HLG) else None)

    @property
    def transfer(self) -> int:
        return (self.code_points or (UNSPECIFIED, UNSPECIFIED))[1]

    @property
    def is_hdr(self) -> bool:
        return self.transfer in (PQ, HLG)

    def as_profile(self, *, grey: bool) -> bytes | None:
        """For a container that holds a profile alone. None if sRGB needs none."""
        if self.profile and not self.cicp:
            curve = icc.tags(self.profile).get(icc.GREY_CURVE)
            if grey or not icc.is_grey(self.profile):
                return self.profile
            return curve and icc.build("Grey as RGB", curve, icc.colorants(PRIMARIES[BT709]))
        primaries, curve = self.primaries(), self._curve()
        if curve == SRGB_CURVE and (grey or _are_srgb(primaries)):
            return None
        codes = bytes(self.cicp) + RGB_FULL_RANGE if self.cicp and self.is_hdr else b""
        return icc.build("Picture's own colours", curve, None if grey else primaries, codes)

    def with_srgb_curve(self) -> ColourSpace:
        """The space of this one's primaries, for samples whose tones are coded as in sRGB."""
        primaries = self.primaries()
        if _are_srgb(primaries):
            return ColourSpace()
        return ColourSpace(profile=icc.build("Picture's own colours", SRGB_CURVE, primaries))

    def for_grey(self) -> ColourSpace:
        """A grey JPEG may have an RGB profile, but a grey PNG or AVIF may not."""
        if not self.profile or self.code_points or icc.is_grey(self.profile):
            return self
        curve = icc.tags(self.profile).get(icc.CURVES[1])
        return ColourSpace(profile=icc.build("Grey", curve, None) if curve else None)

    def primaries(self) -> icc.Tags:
        if self.cicp:
            return icc.colorants(PRIMARIES.get(self.cicp[0], PRIMARIES[BT709]))
        tags = icc.tags(self.profile or b"")
        if all(len(tags.get(name, b"")) == 20 for name in icc.COLORANTS):
            return {name: tags[name] for name in icc.COLORANTS}
        return icc.colorants(self.chromaticities or PRIMARIES[BT709])

    def _curve(self) -> bytes:
        if self.transfer == PQ:
            return icc.sampled_curve(pq_on_ordinary_screen(np.linspace(0, 1, CURVE_SAMPLES)))
        gamma = GAMMAS.get(self.transfer) if self.cicp else self.gamma
        return icc.power_curve(gamma) if gamma else SRGB_CURVE


ADOBE_RGB = ColourSpace(gamma=563 / 256, chromaticities=(*D65, 0.64, 0.33, 0.21, 0.71, 0.15, 0.06))


def of_profile(profile: bytes | None) -> ColourSpace:
    """Viewers ignore what is no profile, and so does this."""
    return ColourSpace(profile=profile if profile and icc.is_profile(profile) else None)


def are_usable(points: Chromaticities) -> bool:
    """Whether these are a white and three primaries that span some colours."""
    x, y = np.reshape(points, (4, 2)).T
    area = abs(np.linalg.det([x[1:], y[1:], np.ones(3)]))
    return bool(max(points) <= 1 and min(x[0], y[0]) > 0.1 and area > 0.01)


def pq_on_ordinary_screen(signal: NDArray[np.float64]) -> NDArray[np.float64]:
    """Light from 0 to 1: SMPTE ST 2084, then Reinhard's tone map, which can be undone."""
    root = signal ** (1 / 78.84375)
    share = (np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (1 / 0.1593017578)
    light = share * PQ_PEAK_NITS / PAPER_WHITE_NITS
    return np.asarray(light / (1 + light) * (1 + PAPER_WHITE_NITS / PQ_PEAK_NITS))


def _are_srgb(primaries: icc.Tags) -> bool:
    ours, standard = (
        np.frombuffer(b"".join(tags[name][8:] for name in icc.COLORANTS), ">i4") / icc.FIXED_ONE
        for tags in (primaries, icc.colorants(PRIMARIES[BT709]))
    )
    return bool(np.abs(ours - standard).max() < 0.002)
