"""What the probe takes and gives for each picture. Importing it needs no torch."""

from collections.abc import Callable
from dataclasses import dataclass, field

from coprguard_cli.generators.framing import Framing
from coprguard_cli.images.picture import Pixels
from coprguard_cli.mark.canvas import Vector
from coprguard_cli.mark.private import Shape

LOADED_SIDE = 2048
"""An original is shrunk to this short side, in pixels: twice what trainers use."""


@dataclass(frozen=True)
class Original:
    """An unmarked picture, which owes nothing to the key."""

    sha256: str
    """Of its file."""
    shape: Shape
    """Of its marked copy, which fixes the grids of the private layer, and how trainers crop it."""
    pixels: Callable[[], Pixels] = field(repr=False)
    """Loads it, since a portfolio does not fit in memory."""
    without_alpha: Callable[[], Pixels | None] = field(
        default=lambda: None, repr=False, kw_only=True
    )
    """Loads the colour of one that is partly transparent, as its copy has it."""


@dataclass(frozen=True)
class Probed:
    original: Original
    framing: Framing
    """The crop at which the model seems to have seen it."""
    gap: float
    """How much lower the model's loss is there than its base's, as a share."""
    features: Vector | None = field(repr=False)
    """A number for each private sign: what the model would change, beyond what its base would.
    Its length is the picture's weight. None if the model shows no memory of the picture."""
    base_features: Vector | None = field(repr=False)
    """The same for the base alone."""
