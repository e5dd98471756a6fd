"""What to tell the user about a backup or a restore, in the terminal and in the window alike."""

from coprguard_cli.jobs.backup import Backup, Restored
from coprguard_cli.keys import keyring
from coprguard_cli.keys.key import Key
from coprguard_cli.text import counted


def backed_up(backup: Backup, place: str) -> list[str]:
    """Sentences on a saved backup. Its `problems` are to be shown beside them."""
    return [
        f"Backed up {_named(backup.keys)} and the record of "
        f"{counted(backup.pictures, 'picture')} to {place}.",
        "Keep it private, and off this computer: it holds your keys, and small unmarked copies "
        "of your pictures.",
    ]


def restored(result: Restored) -> list[str]:
    """Sentences on a restore. Its `problems` are to be shown beside them."""
    lines = [
        f"The key '{key.name}' is ready, with the fingerprint {key.fingerprint}."
        for key in result.keys
    ]
    lines += result.repaired
    if result.pictures is not None:
        lines.append(f"The ledger now knows {counted(result.pictures, 'picture')}.")
    elif not result.problems:
        lines.append(
            "This file holds no ledger. If this computer is new, protect your folders again, so "
            "that reposts are recognised here too."
        )
    if result.marking and result.displaced:
        lines.append(
            f"'{result.marking.name}' marks from now on, in place of '{result.displaced.name}'. "
            "Audits look for both."
        )
    elif result.marking:
        lines.append(f"'{result.marking.name}' marks your new pictures. Audits try every key.")
    return lines


def seed_exported(keys: list[Key], place: str) -> list[str]:
    lines = [f"Wrote the seed of '{key.name}' ({key.fingerprint}) to {place}." for key in keys]
    lines += [
        "For reposts or a model file, the arbiter also needs your originals of those pictures.",
        "Whoever has a key's seed can find, weaken or imitate its mark.",
    ]
    if keyring.select(None)[0].fingerprint in {key.fingerprint for key in keys}:
        lines.append(
            "Once you hand it over, make a key for your future pictures: coprguard key new NAME"
        )
    return lines


def _named(keys: list[Key]) -> str:
    return f"{counted(len(keys), 'key')} ({', '.join(key.name for key in keys)})"
