"""What users stored with version 1 still opens, and means the same."""

import json
import shutil

import pytest
from PIL import Image

from coprguard_cli.jobs.audit import read
from coprguard_cli.keys import keyring, sealing
from coprguard_cli.ledger.audits import AuditedImage, Audits
from coprguard_cli.ledger.database import Ledger
from coprguard_cli.ledger.pictures import Pictures
from coprguard_cli.mark.v1 import V1
from coprguard_cli.progress import silent
from coprguard_cli.statistics import training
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
    assert V1.networks().card["sha256"]["extractor.onnx"] == RECORD["weights"]["extractor.onnx"]


def test_each_layer_is_found_alone(stored):
    images = read.images_in(read.read(GOLDEN / "marked", V1, "cpu", silent))
    signs = V1.signs(keyring.select(None)[0].seed)
    z = training.judge_set(V1, [image.reading for image in images], signs).by_search
    assert min(z["signature"], z["picture"]) > 7


def test_the_ledger_opens_and_knows_its_pictures(cli, stored):
    Image.open(GOLDEN / "marked/colour.jpg").crop((20, 10, 260, 180)).save("repost.png")
    assert cli("audit", "repost.png", "--json").files["repost.png"]["copy_of"] == "colour.jpg"
    with Ledger() as ledger:
        assert len(Pictures(ledger).all()) == 3


def test_the_ledgers_audits_still_count(stored):
    first = read.images_in(read.read(GOLDEN / "marked", V1, "cpu", silent))[0]
    with Ledger() as ledger:
        counted = Audits(ledger).count_images(
            [AuditedImage("renamed", "", first.traits, first.reading)]
        )
        assert Audits(ledger).count_look("a model") == 2
        assert ledger.query("SELECT fingerprint, verdict FROM verdicts") == [
            (RECORD["key"], "detected")
        ]
    assert (counted.look, counted.left_out) == (1, 2)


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
