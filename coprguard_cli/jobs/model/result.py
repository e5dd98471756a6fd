"""What an audit of a model file finds."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from coprguard_cli.jobs.model.leads import Leads
from coprguard_cli.keys.key import Key
from coprguard_cli.mark.private import Shape
from coprguard_cli.statistics.agreement import Verdict

ModelVerdict = Verdict | Literal["withheld"]


@dataclass(frozen=True)
class Test:
    z: float
    p_value: float
    """For this test and one key, with only its own searches paid for."""
    counted: bool = True
    """False if the base alone leans on the key in the same test, or this is the base's."""


@dataclass(frozen=True)
class BaseModel:
    name: str
    """Its hub name, or the name of its file or folder alone."""
    sha256: str | None
    """None for a hub name."""


@dataclass(frozen=True)
class ProbedPicture:
    name: str
    """Private, like `location`: neither goes into a report."""
    location: Path
    sha256: str
    shape: Shape
    framing: str
    gap: float
    """How much lower the model's loss is on it than the base's, as a share."""
    weight: float
    """Its share of the probe, which is decided without the key."""
    proven: bool
    """Its own mark is detected, with all other pictures paid for."""


@dataclass(frozen=True)
class ModelResult:
    verdict: ModelVerdict
    """'withheld' if only tests that the base also leans on show the mark."""
    p_value: float | None
    """With both tests, every key and every look paid for. None if withheld."""
    key: Key = field(repr=False)
    keys_tried: int
    look: int
    time: str
    leads: Leads
    base: BaseModel
    probe: Test | None
    samples: Test | None
    base_probe: Test | None
    base_samples: Test | None
    """The base draws only if the model's samples show something."""
    pictures: list[ProbedPicture]
    other_pictures: list[ProbedPicture]
    """Probed too, but marked with other keys alone."""
    caption: str
    """What the probe told the model."""
    prompts: list[str]
    sample_paths: list[Path]
    device: str
    notes: list[str]
    subject: Literal["model"] = "model"

    @property
    def first_protected(self) -> str | None:
        return self.leads.first_protected
