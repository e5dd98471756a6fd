"""My pictures: what was protected when, and its timestamp."""

import os

from coprguard_cli.app.calls import Window, action, link, wire
from coprguard_cli.app.phrases import lines
from coprguard_cli.app.screens.pictures import reference, thumbnail
from coprguard_cli.app.tasks import View
from coprguard_cli.jobs import stamp as job
from coprguard_cli.ledger import references
from coprguard_cli.ledger.database import Ledger
from coprguard_cli.ledger.pictures import Pictures, Protection
from coprguard_cli.reports import stamp_words
from coprguard_cli.text import printable


@action
def library(window: Window) -> list[View]:
    """Each copy that was ever made, newest first, at the place where it was last seen."""
    with Ledger(create=False) as ledger:
        latest = {record.output_sha256: record for record in Pictures(ledger).all()}
        return [_tile(record, ledger) for record in reversed(latest.values())]


@action
def stamp(window: Window, send: bool) -> View:
    """Get a timestamp; or without `send`, only say what would go where."""
    result = job.stamp(dry_run=not send)
    return {"due": result.status == "planned", "lines": lines(*stamp_words.outcome(result))}


def _tile(record: Protection, ledger: Ledger) -> View:
    has_reference = references.has(ledger, record.original_sha256)
    return {
        "name": printable(record.name),
        "time": record.time,
        "place": printable(os.fsdecode(record.original)),
        "thumbnail": link(reference, sha256=record.original_sha256)
        if has_reference
        else link(thumbnail, path=record.output_path),
        "pair": {"original": wire(record.original_path), "copy": wire(record.output_path)},
    }
