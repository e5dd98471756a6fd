"""Stage 2 of an audit: tell reposts from the other images, each by itself.

No image's place depends on another's, so no file's presence changes the other question's set.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from coprguard_cli.jobs.audit.read import ReadImage
from coprguard_cli.mark.version import Signs, Version
from coprguard_cli.statistics import duplicates

REPOST_Z = 6.0
"""Of one image's picture layer. Most reposts are far above it. Of generated images, only those of a
model that was trained on whole marked frames have reached it."""


class Partition(NamedTuple):
    reposts: list[ReadImage]
    others: list[ReadImage]
    """Each once, however many files hold it."""


def partition(images: Sequence[ReadImage], version: Version, signs: Signs) -> Partition:
    """`signs` has a row for each key."""
    reposts, others = list[ReadImage](), list[ReadImage]()
    for image in images:
        is_repost = image.sightings or has_picture_layer(image, version, signs)
        (reposts if is_repost else others).append(image)
    return Partition(reposts, distinct(others))


def distinct(images: Sequence[ReadImage]) -> list[ReadImage]:
    return [images[i] for i in duplicates.distinct(np.array([image.traits for image in images]))]


def has_picture_layer(image: ReadImage, version: Version, signs: Signs) -> bool:
    """Whether it is a plain repost, even of a picture that the ledger lacks.

    That layer's signs are independent of the signature's, so this is no picking by signature.
    """
    searches = [search for search in version.searches if search.layer == "picture"]
    vectors = np.array([search.vector(image.reading) for search in searches], np.float32)
    return bool((vectors @ signs.picture.T).max() >= REPOST_Z)  # the vectors have length 1
