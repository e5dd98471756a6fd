"""Takes ICC profiles apart into their tags, and builds display profiles (ICC.1:2022)."""

import struct

import numpy as np
from numpy.typing import ArrayLike, NDArray

Tags = dict[bytes, bytes]
Chromaticities = tuple[float, ...]
"""x and y of white, red, green and blue."""

HEADER_BYTES = 128
FIXED_ONE = 65536
D50 = np.array([0.9642, 1.0, 0.8249])
BRADFORD = np.array(
    [[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]]
)
COLORANTS = (b"rXYZ", b"gXYZ", b"bXYZ")
CURVES = (b"rTRC", b"gTRC", b"bTRC")
GREY_CURVE = b"kTRC"


def is_profile(data: bytes) -> bool:
    return len(data) > HEADER_BYTES + 4 and data[36:40] == b"acsp"


def is_grey(profile: bytes) -> bool:
    return profile[16:20] == b"GRAY"


def tags(profile: bytes) -> Tags:
    """The tags that a display profile may have. Those of a damaged profile may be cut short."""
    count = min(int.from_bytes(profile[HEADER_BYTES : HEADER_BYTES + 4]), len(profile) // 12)
    table = profile[HEADER_BYTES + 4 :][: 12 * count]
    places = {
        name: slice(start, start + length)
        for name, start, length in struct.iter_unpack(">4sII", table[: len(table) // 12 * 12])
    }
    wanted = (*COLORANTS, *CURVES, GREY_CURVE, b"cicp", b"A2B0")
    return {name: profile[places[name]] for name in wanted if name in places}


def colorants(points: Chromaticities) -> Tags:
    """The primaries' tags, adapted to the profile connection space's D50."""
    x, y = np.reshape(points, (4, 2)).T
    white, *primaries = np.stack([x, y, 1 - x - y], axis=1)
    white = white / white[1]
    to_xyz = np.transpose(primaries) * np.linalg.solve(np.transpose(primaries), white)
    adapt = np.linalg.inv(BRADFORD) @ np.diag(BRADFORD @ D50 / (BRADFORD @ white)) @ BRADFORD
    return dict(zip(COLORANTS, map(_xyz, (adapt @ to_xyz).T), strict=True))


def power_curve(*parameters: float) -> bytes:
    """Of a gamma alone, or of the five parameters of a curve with a straight foot."""
    return (
        b"para" + struct.pack(">IHH", 0, 0 if len(parameters) == 1 else 3, 0) + _fixed(parameters)
    )


def sampled_curve(light: NDArray[np.float64]) -> bytes:
    samples = np.rint(light * 65535).astype(">u2")
    return b"curv" + struct.pack(">II", 0, len(light)) + samples.tobytes()


def build(name: str, curve: bytes, primaries: Tags | None, cicp: bytes = b"") -> bytes:
    """A display profile: grey without `primaries`. It holds no date, so it is reproducible."""
    parts = {b"desc": _text(name), b"cprt": _text("No copyright"), b"wtpt": _xyz(D50)}
    parts |= {**primaries, **dict.fromkeys(CURVES, curve)} if primaries else {GREY_CURVE: curve}
    if cicp:
        parts[b"cicp"] = b"cicp" + bytes(4) + cicp
    start = HEADER_BYTES + 4 + 12 * len(parts)
    table, bodies = struct.pack(">I", len(parts)), b""
    for tag, body in parts.items():
        table += struct.pack(">4sII", tag, start + len(bodies), len(body))
        bodies += body + bytes(-len(body) % 4)
    header = struct.pack(">III", start + len(bodies), 0, 0x04400000) + b"mntr"
    header += (b"RGB " if primaries else b"GRAY") + b"XYZ " + struct.pack(">3H6x", 2000, 1, 1)
    header += b"acsp" + bytes(28) + _fixed(D50)
    return header.ljust(HEADER_BYTES, b"\0") + table + bodies


def _fixed(values: ArrayLike) -> bytes:
    return bytes(np.rint(np.asarray(values) * FIXED_ONE).astype(">i4").tobytes())


def _xyz(values: ArrayLike) -> bytes:
    return b"XYZ " + bytes(4) + _fixed(values)


def _text(text: str) -> bytes:
    body = text.encode("utf-16-be")
    return b"mluc" + struct.pack(">III4sII", 0, 1, 12, b"enUS", len(body), 28) + body
