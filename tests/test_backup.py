import json
import shutil
import sqlite3
import tracemalloc
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pytest

from coprguard_cli.jobs import backup
from coprguard_cli.keys import claimant, keyring
from coprguard_cli.ledger import database, merging
from coprguard_cli.ledger.database import Ledger
from coprguard_cli.ledger.pictures import Pictures, Protection
from tests.helpers import ROOT, fixed_key, folder_of, snapshot

GOLDEN = ROOT / "tests/golden"


@pytest.fixture
def move_to(monkeypatch, tmp_path):
    """Switches to another computer's state folder."""
    return lambda name: monkeypatch.setenv("COPRGUARD_HOME", str(tmp_path / name))


def contents():
    with Ledger() as ledger:
        tables = set(ledger.tables()) - merging.DERIVED
        return {t: sorted(ledger.query(f'SELECT * FROM "{t}"'), key=repr) for t in tables}


def record(name, time="2021"):
    return Protection(time, "key", 2, "", b"/art/x", name, b"/out/x", name, 40.0, False)


@pytest.mark.parametrize("lock", [[], ["--passphrase"]])
def test_a_restored_computer_holds_and_answers_the_same(lock, cli, home, move_to, monkeypatch):
    monkeypatch.setenv("COPRGUARD_PASSPHRASE", "correct horse")
    shutil.copytree(GOLDEN / "home", home)
    keyring.add(fixed_key("second"))  # a random one's repost may be the clearest, and set the key
    cli("protect", folder_of("art", [0]), "--key", "second")
    cli("key", "use", "default")
    claimant.update(name="Painter")
    before = cli("audit", GOLDEN / "marked", "art-protected", "--json").json
    state = keyring.stored(), keyring.marking_key(), claimant.load(), contents()
    assert "2 keys (default, second)" in cli("key", "export", "backup.json", *lock).out
    assert (state[1].seed.secret.hex() in Path("backup.json").read_text()) == (not lock)

    move_to("new")
    for _ in range(2):
        assert cli("key", "import", "backup.json").status == 0
        assert (keyring.stored(), keyring.marking_key(), claimant.load(), contents()) == state
    after = cli("audit", GOLDEN / "marked", "art-protected", "--json").json
    assert after["threshold_source"] == "calibration"
    assert after | {"time": None} == before | {"time": None}


def test_any_table_is_merged_and_a_picture_keeps_its_first_date(key, move_to):
    for computer, time in (("old", "2020"), ("new", "2021")):
        move_to(computer)
        keyring.add(key)
        with Ledger() as ledger:
            Pictures(ledger).add(record("shared", time))
            Pictures(ledger).add(record(computer))
            ledger.ensure(f'CREATE TABLE "only {computer}" (a, b); CREATE TABLE keyless (a, b)')
            ledger.query("INSERT INTO keyless VALUES (1, NULL), (?, NULL)", computer)
            ledger.query(f'INSERT INTO "only {computer}" VALUES (1, 2)')
        if computer == "old":
            backup.write(Path("old.json"))
    assert backup.restore(Path("old.json"), str).pictures == 3
    merged = contents()
    assert {row[5]: row[0] for row in merged["pictures"]}["shared"] == "2020"
    assert merged["keyless"] == [("new", None), ("old", None), (1, None)]
    assert merged["only old"] == merged["only new"] == [(1, 2)]


@pytest.mark.parametrize("export", [[], ["--key", "default"]])
def test_a_backup_takes_over_from_a_key_made_by_accident(export, cli, key, move_to):
    cli("key", "export", "backup.json", *export)
    move_to("new")
    accident = cli("protect", folder_of("art", [0]), "--json").json["key"]
    cli("key", "export", "laptop.json")
    assert "marks from now on, in place of 'default'" in cli("key", "import", "backup.json").out
    assert [k.fingerprint for k in keyring.select(None)] == [key.fingerprint, accident]
    move_to("home")
    cli("key", "import", "laptop.json")
    assert [k.fingerprint for k in keyring.select(None)] == [key.fingerprint, accident]


def test_an_old_backup_never_brings_back_a_retired_key(cli, key):
    cli("key", "export", "old.json")
    cli("key", "new", "second")
    cli("key", "import", "old.json")
    assert keyring.marking_key().name == "second"


def test_a_backup_is_due_for_a_new_key_or_a_months_work(cli, key, monkeypatch):
    assert backup.is_due()
    backup.write(Path("one.json"))
    with Ledger() as ledger:
        Pictures(ledger).add(record("later", "2999"))
    assert not backup.is_due()
    with monkeypatch.context() as patch:
        patch.setattr(backup.due, "DUE_AFTER", timedelta(0))
        assert backup.is_due()
    keyring.add(fixed_key("second"))
    assert backup.is_due()


def test_a_damaged_ledger_keeps_no_key_from_a_backup_or_a_restore(cli, key, move_to):
    with Ledger() as ledger:
        Pictures(ledger).add(record("one"))
    cli("key", "export", "sound.json")
    database.path().write_bytes(b"not a database" * 100)
    result = cli("key", "export", "partial.json")
    assert (result.status, "doctor --repair" in result.err) == (1, True)
    assert cli("key", "import", "sound.json").status == 0
    assert len(contents()["pictures"]) == 1

    move_to("new")
    assert (cli("key", "import", "partial.json").status, keyring.stored()) == (0, [key])


@pytest.mark.parametrize("passphrase", [None, "correct horse"])
def test_a_backup_that_was_saved_again_restores_and_a_cut_one_gives_its_keys(
    passphrase, key, move_to, monkeypatch
):
    monkeypatch.setattr(backup.file, "PART_BYTES", 3000)
    with Ledger() as ledger:
        Pictures(ledger).add(record("one"))
    backup.write(Path("backup.json"), passphrase)
    text = Path("backup.json").read_text()
    lines = text.splitlines(keepends=True)
    cases = {
        "Notepad": (text.replace("\n", "\r\n").encode("utf-8-sig"), 1),
        "laid out anew": (json.dumps(json.loads(text), indent=4, sort_keys=True).encode(), 1),
        "cut": (text[:-2000].encode(), None),
        "a line lost": ("".join(lines[:-3] + lines[-2:]).encode(), None),
    }
    for name, (data, pictures) in cases.items():
        move_to(name)
        restored = backup.restore(data, lambda: passphrase)
        assert (restored.keys, restored.pictures) == ([key], pictures), name
        assert len(restored.problems) == (pictures is None), name


def test_a_backup_never_holds_its_ledger_in_memory(key, move_to):
    size = 30_000_000
    with Ledger() as ledger:
        ledger.ensure("CREATE TABLE bulk (number PRIMARY KEY, data)")
        with ledger.transaction():
            for number in range(100):
                ledger.query("INSERT INTO bulk VALUES (?, zeroblob(?))", number, size // 100)
    tracemalloc.start()
    backup.write(Path("backup.json"), "correct horse")
    move_to("new")
    assert backup.restore(Path("backup.json"), lambda: "correct horse").problems == []
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < size / 3 < size < database.path().stat().st_size


def test_a_locked_ledger_is_named_and_left_alone(cli, key, monkeypatch):
    monkeypatch.setattr(database, "LOCK_WAIT_SECONDS", 0.01)
    cli("key", "export", "backup.json")
    Ledger().close()
    with closing(sqlite3.connect(database.path())) as other:
        other.execute("BEGIN EXCLUSIVE")
        assert "locked by another program" in cli("key", "import", "backup.json").err
    assert cli("key", "import", "backup.json").status == 0


def test_a_backup_writes_only_the_files_that_it_may_hold(key, home, move_to):
    backup.write(Path("backup.json"))
    fields = json.loads(Path("backup.json").read_bytes())
    fields["documents"] = {name: {} for name in ("../outside.json", "keys/default.json")}
    before = snapshot(home / "keys")
    backup.restore(json.dumps(fields).encode(), str)
    assert snapshot(home / "keys") == before
    assert not (home.parent / "outside.json").exists()
