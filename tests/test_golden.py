"""What users stored with version 1 still opens, and means the same."""

import json
import shutil
from contextlib import closing

import pytest
from PIL import Image

from coprguard_cli.jobs.audit import audit
from coprguard_cli.keys import sealing
from coprguard_cli.ledger.database import Ledger
from coprguard_cli.mark.versions import CURRENT
from tests.helpers import ROOT

GOLDEN = ROOT / "tests/golden"
RECORD = sealing.open_sealed((GOLDEN / "report.html").read_bytes())


@pytest.fixture
def stored(home):
    shutil.copytree(GOLDEN / "home", home)


def test_published_marks_are_found_with_the_same_scores(cli, stored):
    result = cli("audit", GOLDEN / "marked", "--json").json
    assert (result["verdict"], result["key"]) == ("detected", RECORD["key"])
    assert (result["threshold_source"], result["threshold"]) == ("calibration", RECORD["threshold"])
    scores = [[file["score"] for file in record["files"]] for record in (result, RECORD)]
    assert scores[0] == pytest.approx(scores[1], abs=0.003)


def test_the_extractor_of_mark_version_1_is_unchanged():
    assert (
        CURRENT.networks().card["sha256"]["extractor.onnx"] == RECORD["weights"]["extractor.onnx"]
    )


def test_each_layer_is_found_alone(stored):
    z = audit(GOLDEN / "marked").weighing.alone.by_search
    assert min(z["signature"], z["picture"]) > 7


def test_the_ledger_opens_and_knows_its_pictures(cli, stored):
    with closing(Ledger()) as ledger:
        assert len(ledger.protections()) == 3
        assert [past.verdict for past in ledger.audits(RECORD["key"])] == ["detected"]
    Image.open(GOLDEN / "marked/colour.jpg").crop((20, 10, 260, 180)).save("repost.png")
    assert cli("audit", "repost.png", "--json").files["repost.png"]["copy_of"] == "colour.jpg"


def test_the_report_verifies_and_recomputes(cli):
    check = ["verify", GOLDEN / "report.html", GOLDEN / "marked", "--seed", GOLDEN / "seed.json"]
    assert cli(*check, "--json").json["recomputed"]


def test_the_locked_backup_restores_the_key(cli, home, monkeypatch):
    monkeypatch.setenv("COPRGUARD_PASSPHRASE", "golden")
    cli("key", "import", GOLDEN / "locked.json")
    keys = [
        json.loads((root / "keys/default.json").read_bytes()) for root in (home, GOLDEN / "home")
    ]
    assert keys[0] == keys[1]
