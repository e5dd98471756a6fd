"""Gathers one set of credits, fit to publish, from all the blocks of a file."""

import copy
import re
import unicodedata

from coprguard_cli.images.losses import Loss
from coprguard_cli.images.metadata import exif, iptc, photoshop, text, xmp
from coprguard_cli.images.metadata.credits import (
    CREATOR,
    DATA_MINING,
    RIGHTS,
    Blocks,
    Credits,
    Fields,
    Item,
)

NO_TRAINING = "http://ns.useplus.org/ldf/vocab/DMI-PROHIBITED-AIMLTRAINING"
NO_STATEMENT = "DMI-UNSPECIFIED"
MOST_BLOCK_BYTES = 60_000
"""Of XMP or EXIF. A JPEG segment holds 65,533, and few sites read what is split over several."""
FILE_PATH = re.compile(
    r"(?<![\w/.:])([A-Za-z]:[\\/]\w|\\\\\w|file:/|~/|/(Users|home|Volumes|mnt|media|tmp|root)/)"
)
CONTROLS = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
"""XML has no way to hold these."""


def credits_of(found: Blocks, *, opt_out: bool) -> tuple[Credits, set[Loss]]:
    """Also returns what is left out. With `opt_out`, adds IPTC's statement against AI training,
    unless the picture has a statement of its own."""
    removed: set[Loss] = set()
    sources, from_exif = _read(found, removed)
    fields: Fields = {}
    for source in sources:
        for name, items in source.items():
            if items := _public(items, removed):
                if name in (CREATOR, RIGHTS) and not _within(items, fields.get(name, items)):
                    removed.add("conflicting credits")
                fields.setdefault(name, items)
    stated = [item for item in fields.get(DATA_MINING, []) if NO_STATEMENT not in item.text]
    if opt_out and not stated:
        fields[DATA_MINING] = [Item(NO_TRAINING)]

    about = Credits(fields, from_exif[0].camera if from_exif else {})
    while _largest_block(about) > MOST_BLOCK_BYTES:
        del fields[max(fields, key=lambda name: len(repr(fields[name])))]
        removed.add("oversized metadata")
    return about, removed


def _read(found: Blocks, removed: set[Loss]) -> tuple[list[Fields], list[Credits]]:
    """The fields of each block, the most trusted first: XMP is the one that editors keep up."""
    blocks = copy.deepcopy(found)
    text.unpack(blocks, removed)
    from_exif = [exif.read(block, blocks, removed) for block in blocks.exif]
    from_photoshop = [photoshop.read(block, blocks, removed) for block in blocks.photoshop]
    from_exif += [exif.read(block, blocks, removed) for block in blocks.exif[len(from_exif) :]]
    from_text, notices = text.read(blocks.text, removed)
    sources = [
        *(xmp.read(block, removed) for block in blocks.xmp),
        *(about.fields for about in from_exif),
        *(iptc.read(block, removed) for block in blocks.iptc),
        from_text,
        *from_photoshop,
        {RIGHTS: notices},
    ]
    return sources, from_exif


def _public(items: list[Item], removed: set[Loss]) -> list[Item]:
    """Without garbled texts, or the file's path, which some programs put in its title."""
    kept = []
    for item in items:
        if FILE_PATH.search(item.text):
            removed.add("private metadata")
        elif "\ufffd" in item.text:
            removed.add("damaged metadata")
        elif (words := CONTROLS.sub("", item.text).strip()) or item.parts:
            kept.append(item._replace(text=words))
    return kept


def _within(items: list[Item], others: list[Item]) -> bool:
    """Whether `others` say all that `items` do, apart from case, accents and punctuation."""

    def letters(item: Item) -> str:
        plain = unicodedata.normalize("NFKD", item.text).casefold().replace("(c)", "")
        return "".join(filter(str.isalnum, plain))

    known = "".join(map(letters, others))
    return all(letters(item) in known for item in items)


def _largest_block(about: Credits) -> int:
    return max(len(xmp.write(about)), len(exif.write(about, (0, 0), None, srgb=True)))
