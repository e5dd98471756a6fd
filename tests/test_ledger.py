import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from dataclasses import astuple

import pytest

from coprguard_cli import storage
from coprguard_cli.ledger import database
from coprguard_cli.ledger.database import Ledger, LedgerError
from coprguard_cli.ledger.pictures import Pictures
from tests.helpers import ROOT

GOLDEN = ROOT / "tests/golden/home/ledger.sqlite"
NOTES = "CREATE TABLE IF NOT EXISTS notes (text TEXT PRIMARY KEY)"


@pytest.fixture
def old():
    storage.home().mkdir(parents=True, exist_ok=True)
    shutil.copyfile(GOLDEN, database.path())
    with closing(sqlite3.connect(database.path())) as db:
        return {t: db.execute(f"SELECT * FROM {t}").fetchall() for t in ("pictures", "audits")}


def test_a_format_1_ledger_is_migrated_whole(old):
    for _ in range(2):
        with Ledger() as ledger:
            pictures, thumbnails = Pictures(ledger), dict(ledger.query("SELECT * FROM thumbnails"))
            rows = [
                (*astuple(r)[:10], thumbnails[r.original_sha256], r.file_state)
                for r in pictures.all()
            ]
            assert len(rows) == 3
            assert sorted(rows) == sorted(old["pictures"])
            assert ledger.query("SELECT * FROM audits") == old["audits"]
            assert ledger.query("PRAGMA user_version") == [(2,)]
            assert pictures.first_time() == min(row[0] for row in rows)


def test_a_migration_that_fails_changes_nothing(old, monkeypatch):
    monkeypatch.setattr(database, "_FROM_FORMAT_1", database._FROM_FORMAT_1 + "SELECT broken")
    with pytest.raises(LedgerError):
        Ledger()
    assert database.path().read_bytes() == GOLDEN.read_bytes()


def test_a_transaction_keeps_all_or_nothing():
    with Ledger() as ledger:
        with suppress(KeyError), ledger.transaction():
            ledger.ensure(NOTES)
            with ledger.transaction():
                ledger.query("INSERT INTO notes VALUES ('a')")
            raise KeyError
        ledger.ensure(NOTES)
        assert ledger.query("SELECT * FROM notes") == []


def test_a_second_ledger_leaves_the_first_one_its_lock():
    write = (
        "import sqlite3, sys; sqlite3.connect(sys.argv[1], timeout=0).execute('BEGIN IMMEDIATE')"
    )
    with Ledger() as ledger, ledger.transaction():
        Ledger().close()
        other = subprocess.run([sys.executable, "-c", write, database.path()], capture_output=True)
    assert b"locked" in other.stderr
