"""What users stored with release 2 still opens, and means the same. See `make_golden.py`."""

import json
import math
import shutil
from datetime import timedelta

import pytest

from coprguard_cli.jobs import backup
from coprguard_cli.jobs.audit import read
from coprguard_cli.jobs.model import verify as verify_model
from coprguard_cli.jobs.model.result import BaseModel
from coprguard_cli.jobs.verify import formats
from coprguard_cli.keys import claimant, keyring, sealing
from coprguard_cli.ledger import merging, stamps
from coprguard_cli.ledger.database import Ledger
from coprguard_cli.mark.v2 import V2
from coprguard_cli.progress import silent
from tests.helpers import ROOT, folder_of, trained_key

GOLDEN, SAMPLES = ROOT / "tests/golden/release-2", ROOT / "tests/golden/samples"
CHECKER = ["--seed", GOLDEN / "seeds.json", "--trust", GOLDEN / "root.pem", "--json"]


@pytest.fixture
def stored(home):
    shutil.copytree(GOLDEN / "home", home)


@pytest.fixture
def originals():
    for folder in ("art", "old-art"):
        shutil.copytree(GOLDEN / folder, "originals", dirs_exist_ok=True)
    return "originals"


def state():
    with Ledger() as ledger:
        names = set(ledger.tables()) - merging.DERIVED
        tables = {name: sorted(ledger.query(f"SELECT * FROM {name}"), key=repr) for name in names}
    held = {name: rows for name, rows in tables.items() if rows}
    return keyring.stored(), keyring.marking_key().name, claimant.load(), held


def test_reposts_of_published_pictures_are_proven_by_the_ledger_alone(cli, stored):
    """A later reader may do better, but not worse."""
    now = cli("audit", GOLDEN / "reposts", "--json").files
    for then in json.loads((GOLDEN / "reposts.json").read_bytes()):
        found = now[then["path"]]
        assert then["proven"]
        assert [found[name] for name in ("copy_of", "key", "proven")] == [
            then[name] for name in ("copy_of", "key", "proven")
        ]
        assert found["score"] > 0.9 * then["score"], then["path"]


def test_the_ledgers_audits_and_timestamp_still_count(cli, stored):
    training = cli("audit", folder_of("again", [5]), "--json").json["training"]
    assert (training["look"], training["earlier_images"]) == (1, 1)
    with Ledger() as ledger:
        assert stamps.unstamped(ledger) == []
    cli("audit", GOLDEN / "reposts/line.jpg", "--report", "new.html")
    check = ["verify", "new.html", GOLDEN / "reposts/line.jpg", "--trust", GOLDEN / "root.pem"]
    assert cli(*check, "--json").json["stamp"]["stamped_pictures"] == 1


def test_protect_knows_its_copies_and_no_backup_is_due(cli, stored, monkeypatch):
    monkeypatch.setattr(backup.due, "DUE_AFTER", timedelta(0))
    for folder in ("art", "art-protected"):
        shutil.copytree(GOLDEN / folder, folder)
    result = cli("protect", "art", "--json").json
    assert {file["status"] for file in result["files"]} == {"unchanged"}
    assert (result["key"], result["backup_due"]) == (trained_key().fingerprint, False)


@pytest.mark.parametrize("name", ["backup.json", "locked-backup.json"])
def test_a_backup_restores_all_that_was_stored(name, stored, monkeypatch, tmp_path):
    before = state()
    assert (len(before[0]), before[1], before[2].phone) == (2, "trained", "555 0100")
    monkeypatch.setenv("COPRGUARD_HOME", str(tmp_path / "new"))
    restored = backup.restore(GOLDEN / name, lambda: "golden")
    assert (restored.pictures, restored.problems) == (4, [])
    assert state() == before


def test_a_stamped_report_of_reposts_under_two_keys_is_confirmed(cli, originals):
    check = ["verify", GOLDEN / "reposts.html", GOLDEN / "reposts", "--originals", originals]
    found = cli(*check, *CHECKER).json
    assert (found["valid"], found["recomputed"], found["copies"]["marked"]) == (True, True, 4)
    assert [found["stamp"][name] for name in ("status", "keys", "stamped_pictures")] == [
        "trusted",
        2,
        4,
    ]


def test_a_report_of_a_memorised_picture_is_confirmed(cli, originals):
    check = ["verify", GOLDEN / "memorised.html", GOLDEN / "reposts/painting.jpg"]
    found = cli(*check, "--originals", originals, *CHECKER).json
    assert (found["valid"], found["subject"], found["verdict"]) == (True, "images", "detected")


def test_a_report_of_training_is_confirmed(cli):
    found = cli("verify", GOLDEN / "training.html", SAMPLES / "marked", *CHECKER).json
    assert (found["valid"], found["recomputed"], found["verdict"]) == (True, True, "detected")


def test_a_report_of_a_model_file_is_confirmed(cli, originals, monkeypatch):
    """The base is built anew, so its hash is taken from the report."""
    pytest.importorskip("torch")
    from tests import learning, pipelines

    record = sealing.open_sealed((GOLDEN / "model.html").read_bytes())
    monkeypatch.setattr(
        verify_model, "identify", lambda name: BaseModel(name, record["base"]["sha256"])
    )
    pipelines.sd1().save_pretrained("base")
    check = ["verify", GOLDEN / "model.html", GOLDEN / "style.safetensors", "--base", "base"]
    check += ["--originals", originals, *CHECKER]
    learning.teach(monkeypatch, [GOLDEN / "art-protected/painting.jpg"])
    found = cli(*check).json
    assert (found["valid"], found["recomputed"], found["verdict"]) == (True, True, "detected")
    learning.teach(monkeypatch, [GOLDEN / "art/painting.jpg"])
    assert cli(*check).status


def test_format_2_computes_what_it_did():
    """`verify` shares this test with the audit, and would not notice if it grew more lenient."""
    marked, control = (
        read.images_in(read.read(SAMPLES / name, V2, "cpu", silent))
        for name in ("marked", "control")
    )
    for name, base in [("training.html", []), ("generated.html", control)]:
        record = sealing.open_sealed((GOLDEN / name).read_bytes())
        found = formats.TESTS[2](record, V2, marked, base, V2.signs(trained_key().seed))
        assert math.log(found.p_value) == pytest.approx(math.log(record["p_value"]), abs=0.5)
        assert found.z == pytest.approx(record["z"], abs=0.05)
