"""What `verify --seed` does with a signer who bends the record, and with an honest one."""

import json
from pathlib import Path

import pytest
from PIL import Image, ImageOps

from coprguard_cli.keys import keyring, sealing
from tests.helpers import fixed_key, folder_of, marked, paint, samples_in, trained_key

CHECK = ["verify", "report.html", "suspects", "--seed", "seed.json"]


@pytest.fixture(autouse=True)
def artist(cli):
    keyring.add(trained_key())
    cli("key", "export", "seed.json", "--seed-only")


def record_of(cli, *options):
    cli("audit", "suspects", "--report", "report.html", *options)
    return sealing.open_sealed(Path("report.html").read_bytes())


def sign(record):
    page = f'<script type="application/json" id="record">{json.dumps(record)}</script>\n'
    Path("report.html").write_bytes(sealing.seal(page.encode(), trained_key()))


def test_an_honest_report_is_recomputed_and_its_prices_cannot_be_lowered(cli):
    samples_in("suspects", slice(16))
    honest = record_of(cli)
    assert cli(*CHECK, "--json").json["verdict"] == "detected"
    for lie in [
        {"keys_tried": 0.01},
        {"training": honest["training"] | {"price": 0.01}},
        {"training": honest["training"] | {"look": 9}},
        {"p_value": honest["p_value"] / 1e6},
        {"p_value": 0.5},
    ]:
        sign(honest | lie)
        assert cli(*CHECK).status == 1, lie


def test_low_scorers_cannot_be_passed_off_as_reposts(cli, home):
    samples_in("suspects", slice(12))
    picked = record_of(cli)
    (home / "ledger.sqlite").unlink()
    samples_in("suspects", model="control")
    rows = record_of(cli)["files"]
    kept = {row["sha256"] for row in picked["files"]}
    rows = [row if row["sha256"] in kept else row | {"status": "copy"} for row in rows]
    sign(picked | {"files": rows, "copies": picked["copies"] | {"tried": len(rows)}})
    result = cli(*CHECK)
    assert (picked["verdict"], result.status) == ("detected", 1)
    assert "nothing here shows that they are" in result.err


def test_the_originals_confirm_a_repost_that_shows_nothing_blind(cli):
    cli("protect", folder_of("art", [1], (384, 288)))
    Path("suspects").mkdir()
    ImageOps.expand(Image.open("art-protected/1.png"), (330, 250)).save("suspects/page.png")
    assert record_of(cli)["verdict"] == "detected"
    assert "--originals" in cli(*CHECK).err
    assert cli(*CHECK, "--originals", "art", "--json").json["unconfirmed"] == []


def test_a_false_claim_of_reposts_fails_beside_another_verdict(cli):
    folder_of("suspects", range(2))
    honest = record_of(cli)
    first, second = honest["files"]
    claim = {"images": 1, "marked": 1, "verdict": "detected", "p_value": 1e-20, "tried": 2}
    for row in [first, first | {"marked": True}, first | {"marked": True, "status": "copy"}]:
        sign(honest | {"copies": claim, "files": [row, second]})
        result = cli(*CHECK, "--json")
        assert (result.status, result.json.get("valid", False)) == (1, False), row
    assert result.json["unconfirmed"] == ["0.png"]


def test_an_arbiter_gets_the_seeds_of_the_findings_and_no_other(cli):
    def disclosed():
        Path("seed.json").unlink()
        record = record_of(cli)
        cli("key", "export", "seed.json", "--seed-only", "--report", "report.html")
        assert cli(*CHECK).status == 0
        files = json.dumps(record) + Path("seed.json").read_text()
        return {key.name for key in keyring.stored() if key.fingerprint in files}

    keyring.add(fixed_key("older"))
    cli("key", "new", "live")
    marked(paint(0, (256, 256)), trained_key()).save(folder_of("suspects", [5]) / "a.png")
    assert disclosed() == {"trained"}
    only_one = Path("seed.json").read_bytes()
    marked(paint(1, (256, 256)), fixed_key("older")).save("suspects/b.png")
    assert disclosed() == {"trained", "older"}
    Path("seed.json").write_bytes(only_one)
    assert fixed_key("older").fingerprint in cli(*CHECK).err


def test_a_skipped_file_may_share_an_audited_ones_name(cli):
    samples_in("suspects", slice(1))
    Path("more").mkdir()
    Path("more/marked-00.jpg").write_text("no picture")
    cli("audit", "suspects", "more", "--report", "report.html")
    assert cli("verify", "report.html", "suspects", "more", "--seed", "seed.json").status == 0
