"""What the user was last told about a file, so that a weekly run can keep old news short."""

import os
from pathlib import Path

from coprguard_cli.ledger.database import Ledger

SCHEMA = "CREATE TABLE IF NOT EXISTS reminders (path BLOB PRIMARY KEY, told BLOB NOT NULL)"


def repeats(ledger: Ledger, path: Path, news: str) -> bool:
    """Record the news about a file, and say whether it is the same as last time."""
    ledger.ensure(SCHEMA)
    row = os.fsencode(path), os.fsencode(news)
    if ledger.query("SELECT 1 FROM reminders WHERE path = ? AND told = ?", *row):
        return True
    ledger.query("INSERT OR REPLACE INTO reminders VALUES (?,?)", *row)
    return False
