"""From the bytes of one original to the bytes of a copy whose mark was read back."""

from dataclasses import dataclass, replace
from typing import cast

from coprguard_cli import workers
from coprguard_cli.choices import Strength, WebFormat
from coprguard_cli.errors import UnsuitableError
from coprguard_cli.images import batch, convert, display, metadata, read, write
from coprguard_cli.images.picture import Format, Picture, Pixels
from coprguard_cli.keys.key import Key
from coprguard_cli.mark.embed import embed
from coprguard_cli.mark.networks import Networks
from coprguard_cli.mark.version import Signs
from coprguard_cli.mark.versions import CURRENT
from coprguard_cli.matching import copies
from coprguard_cli.statistics import agreement

CLEAR_SIGNATURE = 4.0
"""Below this z, the picture is found by its picture layer, which training seldom passes on."""


@dataclass(frozen=True)
class Recipe:
    strength: Strength = "standard"
    """'subtle' is harder to see, and 'strong' easier to detect."""
    max_size: int | None = None
    """Shrink the longer side to this many pixels before marking."""
    format: WebFormat | None = None
    """Write this format instead of the original's."""
    opt_out: bool = True
    """Add the IPTC statement that forbids AI training."""


@dataclass(frozen=True)
class MarkedCopy:
    data: bytes
    psnr: float | None
    """Of the marked samples, before a lossy format compresses them. None if marked already."""
    removed: list[metadata.Removed]
    weak: bool
    thumbnail: bytes


def prepare(data: bytes, recipe: Recipe) -> tuple[Picture, Pixels]:
    """The picture to mark, and its view."""
    picture = read.decode(data)
    if recipe.max_size:
        picture = convert.limit_size(picture, recipe.max_size)
    if recipe.format:
        picture = convert.change_format(picture, cast(Format, recipe.format.upper()))
    if picture.unwritable:
        raise UnsuitableError(f"{picture.unwritable}; use --format png")
    view = display.view(picture)
    display.check_content(picture, view)
    return picture, view


def mark(data: bytes, key: Key, recipe: Recipe, networks: Networks) -> MarkedCopy:
    signs = CURRENT.signs(key.seed)
    with workers.budget.holding(read.workload(data)):
        picture, view = prepare(data, recipe)
        thumbnail = copies.pack(copies.thumbnail(view))
        public, removed = metadata.for_publication(
            picture.metadata, picture.orientation, key.fingerprint, opt_out=recipe.opt_out
        )
        marked, weak = _look(networks, view, signs)
        if marked and not (removed or recipe.max_size or recipe.format):
            return MarkedCopy(data, None, [], weak, thumbnail)
        for faint in (False,) if marked else (False, True):
            if faint:  # the first mark did not read back, and it was made in place
                del picture
                picture, view = prepare(data, recipe)
            psnr = None if marked else embed(networks, picture, view, signs, recipe.strength, faint)
            for finest in (False, True) if picture.format in write.QUALITIES else (False,):
                output = write.encode(replace(picture, metadata=public), finest=finest)
                found, weak = _look(networks, batch.view_of(output), signs)
                if found:
                    return MarkedCopy(output, psnr, removed, weak, thumbnail)
    advice = "use --format png" if recipe.strength == "strong" else "try --strength strong"
    raise UnsuitableError(f"too flat, smooth or compressed to hold the mark; {advice}")


def _look(networks: Networks, view: Pixels, signs: Signs) -> tuple[bool, bool]:
    """Whether this picture alone would be detected, and whether its signature is weak."""
    reading = CURRENT.read(networks, view, mirrored=False)
    z = agreement.z_scores(CURRENT, reading, signs)
    found = (
        agreement.score_p_value(CURRENT, float(agreement.score(CURRENT, z))) <= agreement.DETECTED
    )
    of_signature = max(
        v for v, s in zip(z, CURRENT.searches, strict=True) if s.layer == "signature"
    )
    return found, bool(of_signature < CLEAR_SIGNATURE)
