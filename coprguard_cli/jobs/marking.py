"""From the bytes of one original to the bytes of a copy whose mark was read back."""

from dataclasses import dataclass, replace
from functools import partial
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
from coprguard_cli.mark.canvas import Plane, Vector
from coprguard_cli.mark.networks import Networks
from coprguard_cli.mark.v1 import V1
from coprguard_cli.mark.version import Reading, Signs
from coprguard_cli.mark.versions import CURRENT
from coprguard_cli.matching import reference
from coprguard_cli.statistics import agreement

Use = Literal["reposts", "model_file", "samples"]
"""What a mark can be used to show."""
SHOWS: dict[Use, str] = {
    "reposts": "reposts",
    "model_file": "training, seen in the file of a model that learned the picture by heart",
    "samples": "training, seen in a model's images",
}

# Each is a z in the copy itself. docs/mark.md says what is behind them.
READABLE_Z = 7.0
"""Of the private layer: an audit needs about 5.5, and a site's JPEG takes some away."""
AMPLE_Z = 12.0
"""Of the private layer: enough for a crop, a small part of a screenshot, or a model's file."""
CLEAR_SIGNATURE_Z = 4.0
"""Of the signature, in the pictures whose training samples have shown."""
READ_BACK_SIDE = 256
"""Short side, in pixels, at which the private layer is read back."""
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
    shows: tuple[Use, ...]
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


class _Saved(NamedTuple):
    """A marked file, and what was read back from it."""

    data: bytes
    view: Pixels
    private_z: float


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
    """Decode, look for an earlier mark, design the change, apply it, encode, and read it back."""
    signs = CURRENT.signs(key.seed)
    with workers.budget.holding(read.workload(data)):
        picture, shown = prepare(data, recipe)
        shape = len(picture.colour), picture.colour.shape[1]
        copy = partial(
            MarkedCopy,
            removed=sorted(picture.removed),
            shape=shape,
            reference=reference.make(shown),
        )
        view = display.shrink(shown, display.VIEW_SIDE).copy()  # marking works in place
        masks, before = visibility.masks(view, render.luma(picture)), _blind(networks, view, signs)

        unmarked = _unmarked(networks, view, masks, before, signs)
        if unmarked is None:
            output = data if _is_fit(picture, recipe) else write.encode(picture, finest=True)
            return copy(output, None, shows=_shows(0.0, before), version=V1.number)

        marks = embed.Marks(signs, private.signs(key.seed, batch.sha256(data), shape))
        change = embed.design(networks, view, masks, shape, marks, recipe.strength, unmarked)
        layer = private.Layer(display.shrink(view, READ_BACK_SIDE), shape, masks)
        for number, (attempt, least_z) in enumerate(_attempts(change, picture.alpha is not None)):
            if number:
                del picture  # or a huge one would be in memory twice
                picture = prepare(data, recipe)[0]
            psnr = render.apply(picture, attempt)
            saved = _encode_readably(picture, layer, marks.private, least_z)
            if saved.private_z >= least_z:
                break
        # In a small, busy figure the blind layers can drown the private one, and are enough.
        shows = _shows(saved.private_z, _blind(networks, saved.view, signs))
    if "reposts" not in shows:
        advice = "use --format png" if write.is_lossy(picture) else "leave it out"
        raise UnsuitableError(f"so nearly blank that no mark reads back; {advice}")
    return copy(saved.data, psnr, shows=shows, version=CURRENT.number)


def carries_mark(networks: Networks, view: Pixels, key: Key) -> bool:
    """Whether this image alone would be detected, without its original."""
    return _blind(networks, view, CURRENT.signs(key.seed)).found


def _encode_readably(
    picture: Picture, layer: private.Layer, signs: Vector, least_z: float
) -> _Saved:
    """At the original's quality, or at the finest if the private layer does not survive that."""
    for finest in (False, True) if write.is_lossy(picture) else (False,):
        data = write.encode(picture, finest=finest)
        decoded = picture if write.is_exact(picture) else read.decode(data, reference.SIDE)
        view = display.shrink(display.view(decoded, reference.SIDE), display.VIEW_SIDE)
        z = private.z(signs, layer.repost_features(display.shrink(view, READ_BACK_SIDE)))
        if z >= least_z:
            break
    return _Saved(data, view, z)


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


def _is_fit(picture: Picture, recipe: Recipe) -> bool:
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


def _shows(private_z: float, blind: _Blind) -> tuple[Use, ...]:
    strong: dict[Use, bool] = {
        "reposts": private_z >= READABLE_Z or blind.found,
        "model_file": private_z >= AMPLE_Z,
        "samples": blind.clear_signature,
    }
    return tuple(use for use in SHOWS if strong[use])
