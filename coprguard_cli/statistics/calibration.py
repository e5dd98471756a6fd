"""The threshold that a user fitted, stored for one key and one mark version."""

from dataclasses import asdict, dataclass
from pathlib import Path

from coprguard_cli import documents, storage
from coprguard_cli.mark.versions import CURRENT


@dataclass(frozen=True)
class Calibration:
    threshold: float
    false_positive_rate: float
    images: int
    created: str
    scores: list[float]
    """Of the clean images, for the report's chart."""


def path_for(fingerprint: str) -> Path:
    return storage.home() / "calibrations" / f"{fingerprint}-mark{CURRENT.number}.json"


def store(fingerprint: str, calibration: Calibration) -> None:
    data = documents.dump("calibration", asdict(calibration))
    storage.write_atomically(path_for(fingerprint), data, private=True)


def load(fingerprint: str) -> Calibration | None:
    if not path_for(fingerprint).exists():
        return None
    with documents.opened(path_for(fingerprint), "calibration") as fields:
        return Calibration(
            float(fields["threshold"]),
            float(fields["false_positive_rate"]),
            int(fields["images"]),
            str(fields["created"]),
            [float(score) for score in fields["scores"]],
        )
