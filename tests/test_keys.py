import hashlib
import json
import math
import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw

from coprguard_cli import storage
from coprguard_cli.jobs.audit import audit
from coprguard_cli.keys import keyring, logos
from coprguard_cli.keys.key import Seed
from coprguard_cli.ledger import database
from coprguard_cli.mark.versions import CURRENT
from coprguard_cli.reports import recovered
from coprguard_cli.statistics import pools
from tests.helpers import ROOT, folder_of, reading, snapshot

GOLDEN = ROOT / "tests/golden"


def test_signs_come_from_shake_256():
    seed = Seed(bytes(32), bytes(logos.SIDE**2 // 8))
    stream = hashlib.shake_256(b"coprguard mark 1 signature\0" + bytes(320)).digest(2)
    bits = f"{int.from_bytes(stream):016b}"
    assert CURRENT.signs(seed).signature[:16].tolist() == [1 if bit == "1" else -1 for bit in bits]


def test_a_logo_cannot_be_drawn_to_steer_the_signs():
    plain, edited = (Seed(bytes(32), bytes([first]) + bytes(287)) for first in (0, 1))
    assert abs(CURRENT.signs(plain).picture @ CURRENT.signs(edited).picture) < 200
    assert plain.commitment != edited.commitment


def test_key_files_are_private_and_never_replaced(cli, home):
    cli("key", "new")
    cli("key", "export", "backup.json")
    before = snapshot(home.parent)
    if os.name != "nt":  # where the profile's own access list does this, and modes mean nothing
        assert all(path.stat().st_mode & 0o077 == 0 for path in [*before, home, home / "keys"])
    assert cli("key", "new").status == cli("key", "export", "backup.json").status == 1
    assert snapshot(home.parent) == before


def test_the_newest_key_marks(cli, art):
    newer = cli("key", "new", "2030", "--json").json["fingerprint"]
    assert [k["name"] for k in cli("key", "list", "--json").json["keys"]] == ["2030", "default"]
    assert cli("protect", art, "--json").json["key"] == newer


@pytest.mark.parametrize("name", ["../escape", ".hidden", "a/b", "", "con"])
def test_a_name_cannot_leave_the_key_folder(name, cli, home):
    assert cli("key", "new", name).status == 2
    assert not home.exists()


@pytest.mark.parametrize("name", ["चित्रकार", "e\u0301toile", "نام\u200cمن"])
def test_a_name_may_be_in_any_script(name, cli):
    made = cli("key", "new", name, "--json").json
    assert cli("key", "show", name, "--json").json["fingerprint"] == made["fingerprint"]


def test_use_chooses_the_key_that_marks(cli, art, key):
    cli("key", "new", "second")
    cli("key", "use", "default")
    listed = cli("key", "list", "--json").json["keys"]
    assert [(k["name"], k["marks"]) for k in listed] == [("second", False), ("default", True)]
    assert cli("protect", art / "0.png", "--json").json["key"] == key.fingerprint


def test_an_arbiter_gets_the_reports_seed_and_never_a_guess(cli, home):
    shutil.copytree(GOLDEN / "home", home)
    cli("key", "new", "second")
    export = ["key", "export", "seed.json", "--seed-only"]
    assert "--report" in cli(*export).err
    assert cli(*export, "--report", GOLDEN / "report.html", "--key", "second").status == 2
    assert not Path("seed.json").exists()
    cli(*export, "--report", GOLDEN / "report.html")
    assert Path("seed.json").read_text() == (GOLDEN / "seed.json").read_text()


@pytest.mark.parametrize("lock", [[], ["--passphrase"]])
def test_one_key_can_be_exported_alone(lock, cli, key, monkeypatch, tmp_path):
    monkeypatch.setenv("COPRGUARD_PASSPHRASE", "correct horse")
    cli("key", "new", "second")
    cli("key", "export", "one.json", "--key", "default", *lock)
    monkeypatch.setenv("COPRGUARD_HOME", str(tmp_path / "elsewhere"))
    cli("key", "import", "one.json", "--name", "restored")
    assert keyring.stored() == [replace(key, name="restored")]


def test_stray_files_among_the_keys_do_no_harm(cli, key):
    path = keyring.path_of("default")
    shutil.copy(path, path.with_name("default (1).json"))
    path.with_name("default (2).json").write_bytes(path.read_bytes()[:200])
    cli("key", "export", path.with_name("backup.json"))
    cli("key", "export", path.with_name("seed.json"), "--seed-only")
    result = cli("key", "list", "--json")
    assert ([k["name"] for k in result.json["keys"]], result.err) == (["default"], "")
    assert keyring.marking_key() == key


def test_a_killed_first_runs_scratch_key_is_removed(home):
    scratch = home / "keys" / f"{storage.PARTIAL_PREFIX}0"
    scratch.parent.mkdir(parents=True)
    scratch.touch()
    os.utime(scratch, (0, 0))
    keyring.ensure_first()
    assert os.listdir(scratch.parent) == ["default.json"]


def test_a_passphrase_that_is_not_text_is_refused(cli, key, monkeypatch):
    monkeypatch.setenv("COPRGUARD_PASSPHRASE", "caf\udce9")
    assert "UTF-8" in cli("key", "export", "backup.json", "--passphrase").err
    assert "UTF-8" in cli("key", "import", GOLDEN / "locked.json").err


@pytest.mark.parametrize(("size", "words"), [((9000, 9000), "too large"), ((900, 4), "too thin")])
def test_an_unusable_logo_is_told(size, words, cli):
    Image.new("1", size).save("logo.png")
    assert words in cli("key", "new", "--logo", "logo.png").err


def test_a_wrong_passphrase_is_told(cli, key, monkeypatch):
    monkeypatch.setenv("COPRGUARD_PASSPHRASE", "right")
    cli("key", "export", "backup.json", "--passphrase")
    monkeypatch.setenv("COPRGUARD_PASSPHRASE", "wrong")
    assert "passphrase does not open" in cli("key", "import", "backup.json").err


def test_an_import_keeps_a_key_of_the_same_name(cli, key, monkeypatch, tmp_path):
    cli("key", "export", "backup.json")
    monkeypatch.setenv("COPRGUARD_HOME", str(tmp_path / "elsewhere"))
    local = cli("key", "new", "--json").json["fingerprint"]
    for _ in range(2):
        assert cli("key", "import", "backup.json").status == 0
    assert sorted(k.fingerprint for k in keyring.stored()) == sorted([local, key.fingerprint])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_key_saved_on_windows_loads(encoding, key):
    path = keyring.path_of("default")
    path.write_text(path.read_text(), encoding, newline="\r\n")
    assert keyring.stored() == [key]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"seed": "00" * 32}, "damaged"),
        ({"identity": "zz"}, "damaged"),
        ({"coprguard": "kez"}, "damaged"),
        ({"format": math.inf}, "damaged"),
        ({"format": 2}, "newer"),
    ],
)
def test_an_unusable_key_is_never_replaced_by_a_new_one(change, words, cli, art):
    path = keyring.path_of("default")
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    before = snapshot(path.parent)
    assert words in cli("protect", art).err
    assert snapshot(path.parent) == before


def test_the_logo_comes_back_from_marked_pictures(cli):
    logo = Image.new("RGBA", (200, 200))
    ImageDraw.Draw(logo).ellipse((30, 30, 170, 170), "white")
    logo.save("logo.png")
    cli("key", "new", "--logo", "logo.png")
    cli("protect", folder_of("art", range(6)))
    seed = keyring.marking_key().seed
    pooled = pools.mean(reading(Image.open(path)) for path in Path("art-protected").iterdir())
    original = np.array(recovered.logo(seed))
    assert (original[24, 24], original[0, 0]) == (0, 255)
    shown = np.array(recovered.watermark(pooled, seed))
    assert np.corrcoef(shown.ravel(), original.ravel())[0, 1] > 0.7


def test_no_secret_is_shown_or_written(cli, art, key):
    outcomes = [
        cli("protect", art, "--json", "--report", "sheet.html"),
        cli("audit", "art-protected", "--json", "--report", "report.html", "--csv", "rows.csv"),
        cli("key", "show", "--json"),
        cli("key", "list"),
    ]
    seen = [(o.out + o.err).encode() for o in outcomes] + [repr(audit(art)).encode()]
    seen += [database.path().read_bytes(), *(data for data, _ in snapshot(".").values())]
    for secret in (key.seed.secret, key.identity):
        assert not any(form in data for data in seen for form in (secret, secret.hex().encode()))
