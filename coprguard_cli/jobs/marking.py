"""From the bytes of one original to the bytes of a copy whose mark was read back."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import cv2

from coprguard_cli import workers
from coprguard_cli.choices import Strength, WebFormat
from coprguard_cli.errors import UnsuitableError
from coprguard_cli.images import batch, convert, display, read, write
from coprguard_cli.images.losses import Loss
from coprguard_cli.images.metadata import publish
from coprguard_cli.images.picture import Picture, Pixels
from coprguard_cli.keys.key import Key
from coprguard_cli.mark import coverage, embed, private, render, visibility
from coprguard_cli.mark.canvas import Plane
from coprguard_cli.mark.networks import Networks
from coprguard_cli.mark.v1 import V1
from coprguard_cli.mark.version import Reading, Signs
from coprguard_cli.mark.versions import CURRENT
from coprguard_cli.matching import reference
from coprguard_cli.statistics import agreement

Evidence = Literal["reposts", "samples"]
SHOWS: dict[Evidence, str] = {
    "reposts": "reposts",
    "samples": "training, seen in a model's images",
}

# Each is a z in the copy itself. docs/mark.md says what is behind them.
READABLE_Z = 7.0
"""Of the private layer: an audit needs about 5.5, and a site's JPEG takes some away."""
AMPLE_Z = 12.0
"""Of the private layer: enough for a crop, or a small part of a screenshot."""
CLEAR_SIGNATURE_Z = 4.0
"""Of the signature, in the pictures whose training samples have shown."""
READ_BACK_SIDE = 256
BLANK_LEVELS = 0.5
"""The deviation, in every channel, below which a picture is blank."""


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
    removed: list[Loss]
    shows: tuple[Evidence, ...]
    """What the mark that was read back is strong enough to show."""
    version: int
    """Of the mark. 1 if it was there already, since only the blind layers are then known."""
    shape: private.Shape
    reference: bytes
    """Of the picture as it came, for the ledger."""

    @property
    def weak(self) -> bool:
        return "samples" not in self.shows


class _Blind(NamedTuple):
    """What the layers that need no original say of one image."""

    reading: Reading
    p_value: float
    clear_signature: bool

    @property
    def found(self) -> bool:
        """Whether this image alone would be detected."""
        return self.p_value <= agreement.DETECTED


def prepare(data: bytes, recipe: Recipe) -> tuple[Picture, Pixels]:
    """The picture to mark, and how it is displayed, at the size of a reference."""
    picture = convert.for_copy(
        read.decode(data), max_size=recipe.max_size, format=recipe.format, opt_out=recipe.opt_out
    )
    shown = display.view(picture, reference.SIDE)
    if max(cv2.meanStdDev(shown)[1].ravel()) < BLANK_LEVELS:
        raise UnsuitableError("blank, so there is nothing to mark; leave it out")
    return picture, shown


def mark(data: bytes, key: Key, recipe: Recipe, networks: Networks) -> MarkedCopy:
    signs = CURRENT.signs(key.seed)
    with workers.budget.holding(read.workload(data)):
        picture, shown = prepare(data, recipe)
        shape = len(picture.colour), picture.colour.shape[1]
        removed, kept = sorted(picture.removed), reference.make(shown)
        view = display.shrink(shown, display.VIEW_SIDE).copy()  # marking works in place
        masks, before = visibility.masks(view, render.luma(picture)), _blind(networks, view, signs)

        unmarked = _unmarked(networks, view, masks, before, signs)
        if unmarked is None:
            output = (
                data if _needs_no_change(picture, recipe) else write.encode(picture, finest=True)
            )
            shows = _shows(0.0, before)
            return MarkedCopy(output, None, removed, shows, V1.number, shape, kept)

        marks = embed.Marks(signs, private.signs(key.seed, batch.sha256(data), shape))
        change = embed.design(networks, view, masks, shape, marks, recipe.strength, unmarked)
        layer = private.Layer(display.shrink(view, READ_BACK_SIDE), shape, masks)
        lossy = write.is_lossy(picture)
        for number, (attempt, least_z) in enumerate(_attempts(change, picture.alpha is not None)):
            if number:
                del picture
                picture = prepare(data, recipe)[0]
            psnr = render.apply(picture, attempt)
            for finest in (False, True) if lossy else (False,):
                output = write.encode(picture, finest=finest)
                seen = display.shrink(batch.view_of(output, reference.SIDE), display.VIEW_SIDE)
                small = display.shrink(seen, READ_BACK_SIDE)
                z = private.z(marks.private, layer.repost_features(small))
                if z >= least_z:
                    shows = _shows(z, _blind(networks, seen, signs))
                    return MarkedCopy(output, psnr, removed, shows, CURRENT.number, shape, kept)
        # In a small, busy figure the blind layers can drown the private one, and are enough.
        if (after := _blind(networks, seen, signs)).found:
            return MarkedCopy(output, psnr, removed, _shows(z, after), CURRENT.number, shape, kept)
    advice = "use --format png" if lossy else "leave it out"
    raise UnsuitableError(f"so nearly blank that no mark reads back; {advice}")


def _unmarked(
    networks: Networks, view: Pixels, masks: visibility.Masks, blind: _Blind, signs: Signs
) -> Plane | float | None:
    """Where the blind layers are to go: a plane, 1 for everywhere, or None if they are there."""
    if blind.p_value > agreement.SUSPICIOUS:
        return 1.0
    missing = coverage.unmarked(networks, view, masks, blind.reading, signs)
    return 1.0 if missing is None and not blind.found else missing


def _attempts(change: render.Change, has_alpha: bool) -> list[tuple[render.Change, float]]:
    """Each with the z that it must reach.

    Transparency is kept exactly, unless a drawing's outlines lie mostly in it.
    """
    if has_alpha and change.moves is not None:
        return [(change, AMPLE_Z), (replace(change, alpha=True), READABLE_Z)]
    return [(change, READABLE_Z)]


def _needs_no_change(picture: Picture, recipe: Recipe) -> bool:
    """Whether the file is fit to publish as it is, with the opt-out if that is wanted."""
    as_it_came = publish.credits_of(picture.blocks, opt_out=False)[0]
    converted = recipe.max_size or recipe.format or not picture.file_size
    return not (converted or picture.removed) and as_it_came == picture.credits


def _blind(networks: Networks, view: Pixels, signs: Signs) -> _Blind:
    reading = CURRENT.read(networks, view, mirrored=False)
    z = agreement.z_scores(CURRENT, reading, signs)
    p_value = agreement.score_p_value(CURRENT, float(agreement.score(CURRENT, z)))
    of_signature = z[[search.layer == "signature" for search in CURRENT.searches]].max()
    return _Blind(reading, p_value, bool(of_signature >= CLEAR_SIGNATURE_Z))


def _shows(private_z: float, blind: _Blind) -> tuple[Evidence, ...]:
    strong: dict[Evidence, bool] = {
        "reposts": private_z >= READABLE_Z or blind.found,
        "samples": blind.clear_signature,
    }
    return tuple(evidence for evidence in SHOWS if strong[evidence])
