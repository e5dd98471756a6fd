"""Gets a timestamp over the keys and the protected pictures, and checks those in a report."""

import os
import secrets
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from coprguard_cli.errors import CoprGuardError
from coprguard_cli.keys import keyring
from coprguard_cli.ledger import stamps
from coprguard_cli.ledger.database import Ledger
from coprguard_cli.stamps import authority, proofs
from coprguard_cli.stamps.stamp import Contents, Stamp, StampedPicture, statement

DEFAULT_AUTHORITY = "http://timestamp.identrust.com"
"""Free, and under a root in Mozilla's list. Plain HTTP is usual, as the reply is signed."""


@dataclass(frozen=True)
class StampResult:
    status: Literal["stamped", "unchanged", "planned"]
    """'unchanged' if everything had a timestamp already; 'planned' in a dry run."""
    url: str
    keys: int
    pictures: int
    """Those that had no timestamp before."""
    sent: str | None = None
    """The SHA-256 that went to `url`. None if nothing did."""
    time: str | None = None
    """Of the newest timestamp."""
    authority: str | None = None


def stamp(
    url: str | None = None,
    trust: Path | None = None,
    *,
    dry_run: bool = False,
    on_send: Callable[[StampResult], None] = lambda plan: None,
) -> StampResult:
    """Send one hash to the authority at `url`, and keep its reply in the ledger.

    `trust` is a PEM file of further root certificates. `on_send` hears of the plan just before
    anything leaves the computer. A failure raises CoprGuardError and changes nothing.
    """
    url = url or os.environ.get("COPRGUARD_AUTHORITY") or DEFAULT_AUTHORITY
    authority.check_address(url)
    roots, keys = authority.roots(trust), {key.fingerprint for key in keyring.select(None)}
    with Ledger(create=not dry_run) as ledger:
        earlier, pictures = stamps.stored(ledger), stamps.unstamped(ledger)
        keys |= {picture.key for picture in pictures}
        plan = StampResult("planned", url, len(keys), len(pictures))
        if not pictures and keys <= {key for old in earlier for key in old.contents.keys}:
            last = earlier[-1]
            return replace(plan, status="unchanged", time=last.time, authority=last.authority)
        if dry_run:
            return plan
        contents = Contents(sorted(keys), pictures, secrets.token_bytes(32))
        on_send(plan)
        reply = authority.ask(url, statement(contents.reveal()), roots)
        token = authority.read(reply)
        stamps.add(ledger, Stamp(token.time, token.authority, reply, contents))
    return replace(
        plan, status="stamped", sent=token.digest.hex(), time=token.time, authority=token.authority
    )


def check(record: dict[str, Any], trust: Path | None = None) -> proofs.StampCheck:
    """What a signed record's timestamps prove, found offline. Raises if the record belies them."""
    try:
        keys, pictures = relied_on(record)
        found = proofs.check(record.get("stamps", []), keys, pictures, trust)
        understated = found.keys > record["keys_tried"]
    except (KeyError, TypeError, AttributeError) as error:
        raise CoprGuardError("The report is signed, but its timestamps are malformed.") from error
    if understated:
        raise CoprGuardError(
            f"The report's timestamp counts {found.keys} keys, but its p-value pays for "
            f"{record['keys_tried']}. That flatters it."
        )
    return found


def relied_on(record: dict[str, Any]) -> tuple[set[str], set[StampedPicture]]:
    """The keys and pictures that a signed record uses.

    They are taken from its findings, so that stamped pictures cannot stand in for others.
    """
    keys = {record["key"], *record.get("keys", ())}
    fields = StampedPicture._fields
    pictures = {
        StampedPicture(*(work[name] for name in fields)) for work in record.get("works", ())
    }
    listed = {(picture.key, picture.original_sha256) for picture in pictures}
    unlisted = (pair for pair in pictures_used(record) if pair not in listed)
    return keys, pictures | {StampedPicture(key, 0, original, "") for key, original in unlisted}


def pictures_used(record: dict[str, Any]) -> list[tuple[str, str]]:
    """The key and the original's hash of each picture whose signs a record's findings rest on."""
    rows = record.get("files", ())
    found = [(row["key"], original) for row in rows for original in row.get("proven", ())]
    return found + [(record["key"], row["sha256"]) for row in record.get("pictures", ())]
