"""Fits coprguard_cli/matching/axes.npy, which turns a SIFT descriptor into 128 bits.

It reads the tuning art only. Ledgers remake their features when the file changes.

Usage: python -m benchmarks.descriptor_axes
"""

import cv2
import numpy as np

from benchmarks import art
from coprguard_cli.matching import features, index

COMPONENTS = 64


def fit(descriptors: np.ndarray) -> np.ndarray:
    """The first axes are principal components; the rest are random turns of the leading ones."""
    chance = np.random.default_rng(0)
    variances, components = (a[..., ::-1] for a in np.linalg.eigh(np.cov(descriptors.T)))
    softened = components[:, :COMPONENTS] / variances[:COMPONENTS] ** 0.25
    turns = [np.linalg.qr(chance.normal(size=(COMPONENTS, COMPONENTS)))[0] for _ in range(2)]
    axes = np.hstack([softened @ turn for turn in turns])
    axes[:, : index.BUCKET_BITS] = components[:, : index.BUCKET_BITS]
    return np.vstack([axes, np.median(descriptors @ axes, axis=0)])


if __name__ == "__main__":
    paths = [path for kind in art.KINDS for path in art.paths(kind, "tuning")]
    greys = (cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in paths)
    sizes = features.PICTURE_SIDE_PX, features.PICTURE_FEATURES
    found = np.vstack([features.sift(grey, *sizes)[1] for grey in greys])
    np.save(features.AXES, fit(np.vstack([found, found[:, features.MIRRORED_BINS]])).astype("<f2"))
    print(f"{features.AXES}: fitted to {len(found)} features of {len(paths)} pictures")
