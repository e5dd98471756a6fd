"""Who makes the claims in reports and notices. It is entered once, and kept beside the keys."""

from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path

from coprguard_cli import documents, storage
from coprguard_cli.errors import UsageError
from coprguard_cli.text import printable

FILE_NAME = "claimant.json"


@dataclass(frozen=True)
class Claimant:
    """An empty field was not given."""

    name: str = ""
    """Shown in reports and notices. It may be a pen name."""
    email: str = ""
    """Shown in reports and notices."""
    website: str = ""
    """Shown in reports and notices."""
    legal_name: str = ""
    """Only in the DMCA notice, like the address and the phone number."""
    address: str = ""
    phone: str = ""

    @property
    def public(self) -> dict[str, str]:
        """The part that a report holds."""
        return {"name": self.name, "email": self.email, "website": self.website}


def path() -> Path:
    return storage.home() / FILE_NAME


def load() -> Claimant:
    return read(path()) if path().exists() else Claimant()


def read(file: Path) -> Claimant:
    with documents.opened(file, "claimant") as stored:
        return Claimant(
            **{item.name: str(stored.get(item.name) or "") for item in fields(Claimant)}
        )


def save(claimant: Claimant) -> None:
    storage.home().mkdir(0o700, parents=True, exist_ok=True)
    storage.write_atomically(path(), documents.dump("claimant", asdict(claimant)), private=True)


def update(**changes: str) -> Claimant:
    """Store the given fields, each as one line, and keep the others. An empty one is removed."""
    lines = {name: printable(" ".join(text.split())) for name, text in changes.items()}
    if (email := lines.get("email")) and ("@" not in email.strip("@") or " " in email):
        raise UsageError(f"'{email}' is not an email address.")
    claimant = replace(load(), **lines)
    save(claimant)
    return claimant
