"""What a model file says about itself. These are leads and never proof, and need no torch."""

from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from coprguard_cli.generators import files, metadata
from coprguard_cli.ledger.database import Ledger, LedgerError
from coprguard_cli.ledger.pictures import Pictures


@dataclass(frozen=True)
class Leads:
    path: Path
    sha256: str
    kind: files.Kind
    family: files.Family | None
    training: metadata.Training
    first_protected: str | None
    """When the artist's first picture was protected, or None if the ledger has none."""
    notes: list[str] = field(default_factory=list)

    @property
    def predates_protection(self) -> bool:
        """Whether the file says that it was trained before there was any mark to learn."""
        if not (self.training.date and self.first_protected):
            return False
        trained, protected = map(datetime.fromisoformat, (self.training.date, self.first_protected))
        return trained < protected


def leads(path: Path) -> Leads:
    """Reads a .safetensors file's header, or a pipeline's or an adapter's folder."""
    header, first_protected, notes = files.header(path), None, []
    try:
        with Ledger(create=False) as ledger:
            first_protected = Pictures(ledger).first_time()
    except LedgerError as error:
        notes.append(str(error))
    training = metadata.parse(header.metadata)
    digest = files.sha256(path)
    return Leads(path, digest, header.kind, header.family, training, first_protected, notes)
