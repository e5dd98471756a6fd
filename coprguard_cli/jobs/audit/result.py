"""What an audit finds: two answers, and a row for each file."""

from dataclasses import dataclass, field
from typing import Literal

from coprguard_cli.images import find
from coprguard_cli.jobs.audit.read import Sighting
from coprguard_cli.keys.key import Key
from coprguard_cli.mark.version import Reading
from coprguard_cli.statistics.agreement import Agreement, Verdict

ThresholdSource = Literal["option", "calibration", "default"]


@dataclass(frozen=True)
class AuditedFile:
    path: str
    status: Literal["scored", "copy", "skipped", "failed"]
    """'copy' is a repost of one of the artist's pictures."""
    score: float | None = None
    p_value: float | None = None
    """For this image and one key alone."""
    flagged: bool = False
    reason: str | None = None
    copy_of: str | None = None
    """The name of the original that it shows."""
    sha256: str | None = None
    key: str | None = None
    """The fingerprint of the key that the score is for."""
    marked: bool = False
    """It is a repost, and its mark is detected with all other images and keys paid for."""
    proven: tuple[str, ...] = ()
    """Those of `originals` whose own mark is."""
    sightings: tuple[Sighting, ...] = field(default=(), repr=False)
    source: find.Found | None = None
    """`images.batch.load` reads the file again from this."""
    is_picture: bool = True

    @property
    def originals(self) -> tuple[str, ...]:
        """The SHA-256 of each original in it. Empty for a repost known by its mark alone."""
        return tuple(dict.fromkeys(found.original_sha256 for found in self.sightings))


@dataclass(frozen=True)
class Reposts:
    """The answer to: are these reposts of my marked pictures?"""

    verdict: Verdict
    p_value: float
    """Of the clearest one, with every image and key that was tried paid for."""
    key: Key = field(repr=False)
    images: int
    marked: int
    """Those whose mark is detected."""
    tried: int
    """The images ever audited on this computer, times the keys."""


@dataclass(frozen=True)
class Training:
    """The answer to: did a model learn my mark?"""

    verdict: Verdict
    p_value: float
    """The chance that unrelated images agree with the key so well, with everything paid for."""
    key: Key = field(repr=False)
    generated: bool
    """The user states that a generator made all the images, from text alone."""
    images: int = 0
    """The distinct images that are not reposts. The fields below describe them."""
    agreement: Agreement | None = None
    """Of all of them, with no baseline."""
    weaker_half_z: float | None = None
    """Worked out only where the whole set shows something."""
    baseline_z: float | None = None
    spread: bool = True
    """False if the whole set would get a stronger verdict than its weaker half allows."""
    carried_by: list[str] = field(default_factory=list)
    """Then, the fewest files without which the set shows nothing."""
    earlier_images: int = 0
    """Left out of this set, but counted, as they were audited together with some of it."""
    look: int = 0
    """The number of the latest audit that brought any of the images."""
    price: float = 1.0
    """What the p-value was multiplied by, for choosing this set among all that was audited."""
    baseline_price: float | None = None
    pooled: Reading | None = field(default=None, repr=False)
    from_memory: bool = False
    """The verdict rests on generated images that reproduce the artist's pictures."""


@dataclass(frozen=True)
class AuditResult:
    training: Training | None
    """None if every image is a repost, and they are not said to be generated."""
    reposts: Reposts | None
    """None if no image is one."""
    files: list[AuditedFile]
    baseline_files: list[AuditedFile]
    threshold: float
    threshold_source: ThresholdSource
    keys_tried: int
    time: str
    first_protected: str | None
    """When the first picture was. No model that was trained before then can show the mark."""
    notes: list[str]
    """About this computer's own state."""

    @property
    def subject(self) -> Literal["images", "copies"]:
        """What `verdict`, `p_value` and `key` are about: training, unless all are reposts."""
        return "images" if self.training else "copies"

    @property
    def verdict(self) -> Verdict:
        return self._answer.verdict

    @property
    def p_value(self) -> float:
        return self._answer.p_value

    @property
    def key(self) -> Key:
        return self._answer.key

    @property
    def copies_p_value(self) -> float | None:
        return self.reposts.p_value if self.reposts else None

    @property
    def scored(self) -> list[AuditedFile]:
        return [file for file in self.files if file.score is not None]

    @property
    def copies(self) -> list[AuditedFile]:
        return [file for file in self.files if file.status == "copy"]

    @property
    def unmatched(self) -> list[AuditedFile]:
        """Those of `copies` that carry the mark, but show no picture that the ledger has.

        Each is a repost of a picture that the ledger lacks, or the work of a model that passes the
        whole mark on. So it is known to derive from the artist's pictures, but not to copy one.
        """
        return [file for file in self.copies if file.marked and not file.originals]

    @property
    def detection_ratio(self) -> float:
        """The flagged share, which the paper calls P_u."""
        return sum(file.flagged for file in self.scored) / len(self.scored)

    @property
    def _answer(self) -> Training | Reposts:
        answer = self.training or self.reposts
        assert answer is not None
        return answer
