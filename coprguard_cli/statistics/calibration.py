"""The threshold that a user fitted, stored for one key."""

from dataclasses import asdict, dataclass
from pathlib import Path

from coprguard_cli import documents, storage
from coprguard_cli.errors import CoprGuardError


@dataclass(frozen=True)
class Calibration:
    threshold: float
    false_positive_rate: float
    images: int
    created: str
    scores: list[float]
    """Of the clean images, for the report's chart."""


def path_for(fingerprint: str) -> Path:
    """A key's file. It serves every version of the mark, as all share one extractor."""
    return storage.home() / "calibrations" / f"{fingerprint}-mark1.json"


def store(fingerprint: str, calibration: Calibration) -> None:
    data = documents.dump("calibration", asdict(calibration))
    storage.write_atomically(path_for(fingerprint), data, private=True)


def load(fingerprint: str) -> Calibration | None:
    path = path_for(fingerprint)
    try:
        return read(path) if path.exists() else None
    except CoprGuardError as error:
        raise CoprGuardError(f"{error} To replace it, run 'coprguard calibrate' again.") from error


def read(path: Path) -> Calibration:
    with documents.opened(path, "calibration") as fields:
        found = Calibration(
            float(fields["threshold"]),
            float(fields["false_positive_rate"]),
            int(fields["images"]),
            str(fields["created"]),
            [float(score) for score in fields["scores"]],
        )
        if not (found.scores and all(abs(s) <= 1 for s in [found.threshold, *found.scores])):
            raise ValueError("a figure is out of range")
        return found
