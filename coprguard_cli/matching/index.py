"""Says which pictures have features like a suspect's, without comparing it with each of them.

An inverted file with Hamming embedding (Jégou, Douze and Schmid, 2008). It is one sort, so it is
built afresh for each audit, and there is no stored index to go stale.
"""

import numpy as np
from numpy.typing import NDArray

from coprguard_cli.matching import features
from coprguard_cli.matching.features import Features, Query

BUCKET_BITS = 16
DOUBTFUL_BITS = 3
"""A feature is sought with each value of the bits whose projections are nearest to zero."""
FULLEST_BUCKET = 2_000
"""No more of a bucket is read: so common a feature, such as a dot, says little."""
NEAR_BITS, TYPICAL_BITS = 16, 9
"""Of 64: the distance at which two features may be the same, and that of a fair match."""
TURN_BINS, SCALE_BINS = 12, 32


class Index:
    def __init__(self, found: Features, counts: NDArray[np.intp]) -> None:
        """`found` holds the features of every picture in turn, and `counts` how many each has."""
        self._features = found
        self._starts = np.concatenate([[0], np.cumsum(counts)])
        buckets = found["code"][:, 0].astype(np.uint16)
        self._order = np.argsort(buckets, kind="stable").astype(np.int32)
        self._codes = found["code"][:, 1][self._order]
        self._sizes = np.bincount(buckets, minlength=2**BUCKET_BITS)
        self._firsts = np.cumsum(self._sizes) - self._sizes
        self._sizes = self._sizes.clip(0, FULLEST_BUCKET)
        self.empty = not len(found)

    def features_of(self, picture: int) -> Features:
        return self._features[self._starts[picture] : self._starts[picture + 1]]

    def votes(self, query: Query) -> NDArray[np.float64]:
        """For each picture, the weight of the similar features that agree on a turn and a scale."""
        theirs, ours, distances = self._near(query)
        pictures = np.searchsorted(self._starts, ours, "right") - 1
        weights = np.exp(-((distances / TYPICAL_BITS) ** 2))
        # A feature that resembles many, as in lettering or a pattern, counts for less.
        weights /= np.sqrt(np.maximum(np.bincount(theirs, weights)[theirs], 1))
        weights /= np.sqrt(_repeats(ours) * _repeats(theirs * len(self._starts) + pictures))
        with np.errstate(all="ignore"):  # a damaged feature may have any size
            change = np.log(query.frames[theirs] / features.frames(self._features[ours]))
            turns = np.rint(change.imag * TURN_BINS / (2 * np.pi)).astype(int) % TURN_BINS
            scales = change.real / np.log(2)
            votes = np.zeros(len(self._starts) - 1)
            for offset in (0, 0.5):  # in overlapping octaves
                octaves = np.floor(scales + offset).astype(int) % SCALE_BINS
                cells = (pictures * TURN_BINS + turns) * SCALE_BINS + octaves
                cells, inverse = np.unique(cells, return_inverse=True)
                totals = np.bincount(inverse, weights)
                np.maximum.at(votes, cells // (TURN_BINS * SCALE_BINS), totals)
        return votes

    def _near(self, query: Query) -> tuple[NDArray[np.intp], NDArray[np.int32], NDArray[np.uint8]]:
        """Pairs of a query's feature and a stored one, and their distances in bits."""
        doubtful = np.abs(query.projections[:, :BUCKET_BITS]).argsort(1)[:, :DOUBTFUL_BITS]
        choices = np.arange(2**DOUBTFUL_BITS) >> np.arange(DOUBTFUL_BITS)[:, None] & 1
        buckets = query.codes[:, :1].astype(np.uint16) ^ (1 << doubtful) @ choices
        sizes = self._sizes[buckets]
        ends = np.cumsum(sizes)
        rows = np.repeat(self._firsts[buckets].ravel() - ends + sizes.ravel(), sizes.ravel())
        rows += np.arange(len(rows))
        distances = np.bitwise_count(self._codes[rows] ^ np.repeat(query.codes[:, 1], sizes.sum(1)))
        near = np.flatnonzero(distances <= NEAR_BITS)
        theirs = np.searchsorted(ends, near, "right") >> DOUBTFUL_BITS
        return theirs, self._order[rows[near]], distances[near]


def _repeats(values: NDArray[np.integer]) -> NDArray[np.intp]:
    """How often each value occurs."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray(counts[inverse])
