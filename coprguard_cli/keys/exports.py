"""Files that carry secrets off the computer: a single key, and a seed for an arbiter."""

from collections.abc import Iterable
from pathlib import Path

from coprguard_cli import documents, storage
from coprguard_cli.errors import CoprGuardError, UsageError
from coprguard_cli.keys import files, keyring, sealing
from coprguard_cli.keys.key import Key, Seed
from coprguard_cli.keys.locks import Lock


def export_key(key: Key, path: Path, passphrase: str | None = None) -> None:
    """Write one key alone, which is small enough for a password manager."""
    data = documents.dump("key", files.to_fields(key))
    if passphrase is not None:
        data = Lock.new(passphrase).document("locked key", data)
    write_new(path, data)


def export_seeds(keys: list[Key], path: Path) -> None:
    """Write what an arbiter needs to find these keys' marks. It cannot sign."""
    first, *others = ({"fingerprint": k.fingerprint, **files.seed_fields(k.seed)} for k in keys)
    write_new(path, documents.dump("seed", first | ({"others": others} if others else {})))


def read_seeds(path: Path) -> list[Seed]:
    with documents.opened(path, "seed", "key") as fields:
        return [files.seed_from(one) for one in (fields, *fields.get("others", ()))]


def keys_to_disclose(name: str | None = None, report: Path | None = None) -> list[Key]:
    """The keys whose seeds an arbiter is to get. A seed cannot be taken back, so never a guess."""
    if report is None:
        keys = keyring.select(name)
        if name is None and len(keys) + len(keyring.damaged()) > 1:
            raise UsageError(
                "You have several keys, and the arbiter needs the one that made your report: "
                "add --report with the report's file, or --key NAME."
            )
        return keys
    wanted = sealing.keys_of_findings(sealing.open_sealed(documents.read(report)))
    stored = {key.fingerprint: key for key in keyring.stored()}
    if missing := [fingerprint for fingerprint in wanted if fingerprint not in stored]:
        raise CoprGuardError(
            f"{report} was made with the key {missing[0]}, which is not on this computer: "
            "restore it with 'coprguard key import FILE'."
        )
    if name is not None and [keyring.select(name)[0].fingerprint] != wanted:
        raise UsageError(f"{report} does not rest on the key '{name}' alone: leave out --key.")
    return [stored[fingerprint] for fingerprint in wanted]


def check_new(path: Path) -> None:
    """Raise now what `write_new` would, before a passphrase is typed."""
    with storage.writing(path):
        if path.exists():
            raise FileExistsError
        storage.check_writable(path)


def write_new(path: Path, data: bytes | Iterable[bytes]) -> None:
    """Write a private file. It never replaces one, which may be the only backup of a key."""
    with storage.writing(path):
        storage.write_atomically(path, data, private=True, new=True)
