import hashlib
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw

from coprguard_cli.jobs.audit import audit
from coprguard_cli.keys import keyring, logos
from coprguard_cli.keys.key import Seed
from coprguard_cli.ledger import database
from coprguard_cli.mark.versions import CURRENT
from coprguard_cli.reports import recovered
from tests.helpers import folder_of, snapshot


def test_signs_come_from_shake_256():
    seed = Seed(bytes(32), bytes(logos.LOGO_BYTES))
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
    assert all(path.stat().st_mode & 0o077 == 0 for path in [*before, home, home / "keys"])
    assert cli("key", "new").status == cli("key", "export", "backup.json").status == 1
    assert snapshot(home.parent) == before


def test_the_newest_key_marks(cli, art):
    newer = cli("key", "new", "2030", "--json").json["fingerprint"]
    assert [k["name"] for k in cli("key", "list", "--json").json["keys"]] == ["2030", "default"]
    assert cli("protect", art, "--json").json["key"] == newer


@pytest.mark.parametrize("name", ["../escape", ".hidden", "a/b", ""])
def test_a_name_cannot_leave_the_key_folder(name, cli, home):
    assert cli("key", "new", name).status == 2
    assert not home.exists()


@pytest.mark.parametrize("lock", [[], ["--passphrase"]])
def test_a_restored_key_gives_the_same_verdict(lock, cli, art, key, monkeypatch, tmp_path):
    monkeypatch.setenv("COPRGUARD_PASSPHRASE", "correct horse")
    cli("protect", art)
    here = cli("audit", "art-protected", "--json").json
    cli("key", "export", "backup.json", *lock)
    assert (key.seed.secret.hex() in Path("backup.json").read_text()) == (not lock)

    monkeypatch.setenv("COPRGUARD_HOME", str(tmp_path / "elsewhere"))
    assert cli("key", "import", "backup.json").status == 0
    there = cli("audit", "art-protected", "--json").json
    assert (there["key"], there["p_value"]) == (here["key"], here["p_value"])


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
    [({"seed": "00" * 32}, "damaged"), ({"identity": "zz"}, "damaged"), ({"format": 2}, "newer")],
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
    result = audit("art-protected")
    original = np.array(recovered.logo(result.key.seed))
    assert (original[24, 24], original[0, 0]) == (0, 255)
    shown = np.array(recovered.watermark(result.pooled, result.key.seed))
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
