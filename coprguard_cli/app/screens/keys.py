"""Key and backup"""

from contextlib import suppress
from datetime import date

from coprguard_cli import __version__, storage
from coprguard_cli.app.calls import Place, Window, action
from coprguard_cli.app.phrases import lines
from coprguard_cli.app.tasks import View
from coprguard_cli.errors import CoprGuardError, UsageError
from coprguard_cli.jobs import backup, doctor
from coprguard_cli.keys import exports, keyring
from coprguard_cli.reports import doctor_summary, key_summary
from coprguard_cli.text import printable


@action
def keys(window: Window) -> View:
    marking = None
    with suppress(CoprGuardError):  # there is none, or it is among the damaged
        marking = keyring.marking_key().fingerprint
    rows = [
        {"name": printable(key.name), "fingerprint": key.fingerprint, "created": key.created}
        for key in keyring.stored()
    ]
    return {
        "keys": rows,
        "marking": marking,
        "damaged": lines(*(file.message for file in keyring.damaged())),
        "about": printable(f"coprguard {__version__}. Keys and ledger: {storage.home()}"),
    }


@action
def new_key(window: Window, name: str) -> None:
    keyring.create(name)


@action
def use_key(window: Window, fingerprint: str) -> None:
    keyring.use(fingerprint)


@action
def back_up(window: Window, folder: Place, passphrase: str | None = None) -> View:
    """Write a backup into the folder. A browser never tells whether a download was saved."""
    path = backup.suggested_name(folder)
    made = backup.write(path, passphrase)
    words = key_summary.backed_up(made, str(path))
    return {"lines": lines(*words), "problems": lines(*made.problems)}


@action
def restore(window: Window, file: Place, passphrase: str | None = None) -> View:
    def ask() -> str:
        if not passphrase:
            raise UsageError("This backup is locked: type its passphrase.")
        return passphrase

    result = backup.restore(file, ask)
    return {"lines": lines(*key_summary.restored(result)), "problems": lines(*result.problems)}


@action
def export_seed(window: Window, report: Place, folder: Place) -> View:
    disclosed = exports.keys_to_disclose(report=report)
    path = storage.free_name(folder / "coprguard-seed.json", date.today().isoformat())
    exports.export_seeds(disclosed, path)
    return {"lines": lines(*key_summary.seed_exported(disclosed, str(path))), "problems": []}


@action
def diagnose(window: Window, repair: bool = False) -> View:
    repaired = doctor.repair() if repair else []
    found = doctor.diagnose()
    words = lines(*repaired, *doctor_summary.lines(found), *found.notes)
    return {"lines": words, "problems": lines(*found.problems)}
