"""Damage gets one message, `doctor` finds it, and the advice in the message repairs it."""

import random
import re
import shlex
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from coprguard_cli.errors import CoprGuardError
from coprguard_cli.jobs import backup, doctor, self_test
from coprguard_cli.keys import claimant, keyring
from coprguard_cli.ledger import database, merging
from coprguard_cli.ledger.database import Ledger
from coprguard_cli.ledger.pictures import Pictures, Protection
from coprguard_cli.mark.version import Version
from coprguard_cli.statistics import calibration
from tests.helpers import ROOT, folder_of, snapshot

PAGE_BYTES = 4096


@pytest.fixture(autouse=True)
def quick_self_test(monkeypatch):
    monkeypatch.setattr(self_test, "passes", lambda networks: True)


def follow(cli, message, command):
    """Run the quoted advice that starts with `command`."""
    advice = re.search(f"'coprguard ({command}[^']*)'", message)[1]
    assert cli(*shlex.split(advice.replace("FILE", "backup.json").replace("NAME", "spare"))).out


def one_message(cli):
    """What stops `protect`, which `doctor` must find as well."""
    result = cli("protect", folder_of("art", [0]))
    assert (result.status, result.err.count("\n"), result.out) == (1, 1, "")
    assert not Path("art-protected").exists()
    assert doctor.diagnose().problems
    return result.err


def is_well(cli):
    return cli("doctor").status == cli("protect", "art").status == 0


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(bytes(900)),
        lambda path: path.write_bytes(path.read_bytes()[:300]),
        lambda path: path.write_text(path.read_text().replace('int": "', 'int": "0')),
        lambda path: path.unlink(),
    ],
)
def test_a_key_is_restored_from_its_backup(damage, cli, key):
    keyring.create("spare")
    keyring.use("default")
    backup.write(Path("backup.json"))
    damage(keyring.path_of("default"))
    follow(cli, one_message(cli), "key import")
    assert is_well(cli)
    assert keyring.marking_key() == key


def test_work_goes_on_without_a_backup_of_a_damaged_key(cli, key):
    keyring.path_of("default").write_text("{")
    follow(cli, one_message(cli), "key new")
    assert cli("protect", "art").status == 0
    assert keyring.path_of("default").read_text() == "{"
    assert "move it out" in cli("doctor").err
    keyring.path_of("default").rename("elsewhere.json")
    assert is_well(cli)


def test_another_keys_backup_leaves_a_damaged_key_alone(cli, key):
    backup.write(Path("backup.json"))
    keyring.path_of("default").unlink()
    keyring.create("default")
    path = keyring.path_of("default")
    path.write_bytes(path.read_bytes()[:-9])
    before = snapshot(path.parent)
    assert "is damaged" in cli("key", "import", "backup.json").err
    assert before.items() < snapshot(path.parent).items()
    assert keyring.select(None)[0].fingerprint == key.fingerprint


def test_a_damaged_choice_is_made_again(cli, key, home):
    keyring.create("spare")
    (home / "marking-key.json").write_text("")
    follow(cli, one_message(cli), "key use")
    assert is_well(cli)


def fill_ledger(count=300):
    with Ledger() as ledger, ledger.transaction():
        for number in range(count):
            name = f"{number:064}"
            record = Protection("2020", "key", 2, "", b"/a", name, b"/b", name, 40.0, False)
            Pictures(ledger).add(record)
    return database.path().read_bytes()


def surviving():
    with Ledger() as ledger:
        return Pictures(ledger).count()


def test_a_file_that_is_no_ledger_is_set_aside(cli, key, home):
    database.path().write_bytes(b"something else" * 99)
    follow(cli, one_message(cli), "doctor")
    assert is_well(cli)
    assert [p.read_bytes() for p in (home / "damaged").iterdir()] == [b"something else" * 99]


def test_a_repair_keeps_the_rows_on_the_other_pages():
    sound = fill_ledger()
    page = sound.index(b"2020key", len(sound) // 2) // PAGE_BYTES * PAGE_BYTES
    for damaged in (sound[:page] + bytes(PAGE_BYTES) + sound[page + PAGE_BYTES :], sound[:-9000]):
        database.path().write_bytes(damaged)
        assert len(doctor.repair()) == 1
        merging.check()
        assert 250 <= surviving() <= 300


@pytest.mark.parametrize("format", [1, 2])
def test_any_damage_to_the_ledger_is_repaired(format):
    sound = fill_ledger(60)
    if format == 1:
        sound = (ROOT / "tests/golden/home/ledger.sqlite").read_bytes()
    chance = random.Random(format)
    for _ in range(25):
        data = bytearray(sound)
        for _ in range(4):
            start = chance.randrange(100, len(data) - 64)
            data[start : start + 64] = chance.randbytes(64)
        database.path().write_bytes(data)
        doctor.repair()
        merging.check()
        surviving()


def test_a_flipped_bit_in_a_thumbnail_stops_no_audit(cli, home):
    shutil.copytree(ROOT / "tests/golden/home", home)
    data = bytearray(database.path().read_bytes())
    for png in re.finditer(b"IDAT", bytes(data)):
        data[png.end() + 20] ^= 1
    database.path().write_bytes(data)
    result = cli("audit", ROOT / "tests/golden/marked", "--json")
    assert (result.status, result.json["verdict"]) == (0, "detected")


def test_a_locked_ledger_is_told_once_and_not_repaired(cli, key, monkeypatch):
    monkeypatch.setattr(database, "LOCK_WAIT_SECONDS", 0.01)
    fill_ledger(1)
    with closing(sqlite3.connect(database.path())) as other:
        other.execute("BEGIN IMMEDIATE")
        assert "close that program" in one_message(cli)
        assert doctor.repair() == []
    assert is_well(cli)


@pytest.mark.parametrize("advice", ["doctor", "key import"])
def test_a_damaged_calibration_or_claimant_is_found_and_repaired(advice, cli, key):
    sound = calibration.Calibration(0.1, 0.05, 20, "2020", [0.01])
    calibration.store(key.fingerprint, sound)
    claimant.update(name="Painter")
    backup.write(Path("backup.json"))
    path = calibration.path_for(key.fingerprint)
    path.write_text(path.read_text().replace("0.01", ""))
    claimant.path().write_text("")
    assert cli("audit", folder_of("art", [0])).status == 0
    found = cli("doctor").err
    assert found.count("is damaged") == 2
    follow(cli, found + "'coprguard key import FILE'", advice)
    assert is_well(cli)
    assert calibration.load(key.fingerprint) == (None if advice == "doctor" else sound)


def test_doctor_reports_cuda_that_fails_at_run_time(cli, monkeypatch):
    def passes(networks):
        if networks.device == "cuda":
            raise RuntimeError("cuDNN failed\nat its first convolution")
        return True

    def networks(version, device):
        return SimpleNamespace(device="cpu" if device == "cpu" else "cuda", cuda_problem="")

    monkeypatch.setattr(self_test, "passes", passes)
    monkeypatch.setattr(Version, "networks", networks)
    result = cli("doctor", "--json")
    assert (result.status, result.json["cuda_problem"]) == (1, "cuDNN failed")
    assert "--device cpu" in result.err
    assert cli("doctor", "--device", "cpu").status == 0


def test_a_broken_install_hides_no_other_finding(key, monkeypatch):
    def networks(version, device):
        raise CoprGuardError("The weights are damaged.")

    monkeypatch.setattr(Version, "networks", networks)
    keyring.path_of("default").write_text("")
    assert len(doctor.diagnose().problems) == 2
