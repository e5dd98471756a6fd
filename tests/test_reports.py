"""The signed report as a file: its seal, `verify`, and how a browser shows it."""

import codecs
import csv
import json
import os
import re
import shutil
from functools import cache
from pathlib import Path

import pytest

from coprguard_cli.keys import claimant, keyring, sealing
from tests.helpers import encoded, fixed_key, folder_of, mark, marked, paint

AWKWARD = ["=1+1.png", "<img src=x onerror=alert(1)>.png", "夜桜 & 'été'.png", "a<!--<script>.png"]
if os.name == "nt":  # which forbids < and > in names
    AWKWARD = [name.replace("<", "&lt;").replace(">", "&gt;") for name in AWKWARD]

NAME, URL = "<b>夜桜</b> & Co", 'https://example.org/a?b=c&d="><img>'


@pytest.fixture
def report(cli, key):
    folder = Path("suspects")
    folder.mkdir()
    for number, name in enumerate(AWKWARD):
        (folder / name).write_bytes(repost(number))
    claimant.update(name=NAME)
    options = ["--report", "report.html", "--csv", "rows.csv", "--url", URL]
    cli("audit", folder, *options, "--prompt", "</script>")
    cli("key", "export", "seed.json", "--seed-only")
    return Path("report.html")


@cache
def repost(number):
    return mark(encoded(paint(number, (256, 256)), compress_level=1)).data


@pytest.fixture
def page():
    sync_playwright = pytest.importorskip("playwright.sync_api").sync_playwright
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if not browser:
        pytest.skip("no Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=browser).new_page()


def resigned(report, key, old, new):
    body = sealing.SEAL.sub(b"", report.read_bytes())
    assert old in body
    report.write_bytes(sealing.seal(body.replace(old, new), key))


def test_anyone_can_verify_without_a_key(cli, report, home):
    shutil.rmtree(home)
    report.write_bytes(codecs.BOM_UTF8 + report.read_bytes().replace(b"\n", b"\r\n"))
    Path("suspects/=1+1.png").rename("suspects/renamed.png")
    result = cli("verify", report, "suspects", "--json")
    assert (result.status, result.json["verdict"], result.json["recomputed"]) == (
        0,
        "detected",
        False,
    )
    assert not home.exists()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"4 images derive", b"5 images derive"),
        (b"example.org", b"example.com"),
        (b'"keys_tried": 1', b'"keys_tried": 2'),
        (b" -->\n", b" -->\nGuilty"),
    ],
)
def test_a_changed_report_fails(old, new, cli, report):
    assert old in report.read_bytes()
    report.write_bytes(report.read_bytes().replace(old, new))
    assert cli("verify", report, "suspects").status == 1


@pytest.mark.parametrize("change", [Path.unlink, lambda path: paint(50).save(path)])
def test_a_missing_or_swapped_image_fails(change, cli, report):
    change(Path("suspects/=1+1.png"))
    result = cli("verify", report, "suspects")
    assert result.status == 1
    assert "=1+1.png" in result.err


def test_a_stranger_cannot_sign_for_the_key(cli, report, key):
    forger = fixed_key("forger")
    resigned(report, forger, key.signer.encode(), forger.signer.encode())
    assert "not signed by the owner" in cli("verify", report, "suspects").err


def test_every_key_that_a_report_uses_signs_it(cli, key):
    second = fixed_key("second")
    keyring.add(second)
    Path("suspects").mkdir()
    Path("suspects/a.png").write_bytes(repost(0))
    marked(paint(1, (256, 256)), second).save("suspects/b.png")
    report = Path("report.html")
    cli("audit", "suspects", "--report", report)
    honest, record = report.read_bytes(), sealing.open_sealed(report.read_bytes())
    assert {record["key"], *record["keys"]} == {key.fingerprint, second.fingerprint}
    signer = key if record["key"] == key.fingerprint else second
    (endorsement,) = record["keys"].values()
    for old, new in [(endorsement["signature"], signer.sign(b"").hex()), ('"keys":', '"none":')]:
        report.write_bytes(honest)
        resigned(report, signer, old.encode(), new.encode())
        assert cli("verify", report, "suspects").status == 1


def test_the_seed_recomputes_the_verdict_but_cannot_sign(cli, report, key, home):
    shutil.rmtree(home)
    assert cli("verify", report, "suspects", "--seed", "seed.json", "--json").json["recomputed"]
    assert key.identity.hex() not in Path("seed.json").read_text()
    assert cli("key", "import", "seed.json").status == 1


def test_another_seed_is_refused(cli, report):
    cli("key", "new", "second")
    cli("key", "export", "other.json", "--seed-only", "--key", "second")
    assert "does not belong" in cli("verify", report, "suspects", "--seed", "other.json").err


def test_the_seed_exposes_a_signers_own_lie(cli, key):
    cli("audit", folder_of("clean", range(3)), "--report", "report.html")
    cli("key", "export", "seed.json", "--seed-only")
    resigned(Path("report.html"), key, b'"not_detected"', b'"detected"')
    assert cli("verify", "report.html", "clean").status == 0
    assert cli("verify", "report.html", "clean", "--seed", "seed.json").status == 1


def test_a_report_with_copies_and_a_baseline_is_recomputed(cli, art):
    cli("protect", art)
    folder_of("art-protected", range(10, 12))
    cli(
        "audit",
        "art-protected",
        "--baseline",
        folder_of("base", range(20, 23)),
        "--report",
        "r.html",
    )
    cli("key", "export", "seed.json", "--seed-only")
    check = ["verify", "r.html", "art-protected", "--seed", "seed.json"]
    assert "--baseline" in cli(*check).err
    assert cli(*check, "--baseline", "base", "--json").json["p_value_with_copies"] < 1e-6


def test_names_stay_text_in_the_csv(report):
    rows = list(csv.DictReader(Path("rows.csv").read_text("utf-8-sig").splitlines()))
    assert {row["path"] for row in rows} == {"'=1+1.png", *AWKWARD[1:]}


def test_a_report_is_never_written_over_a_picture(cli, art):
    before = (art / "0.png").read_bytes()
    for command, option in [("audit", "--report"), ("audit", "--csv"), ("protect", "--report")]:
        assert cli(command, art, option, art / "0.png").status == 2
    assert cli("spectrum", art, "--plot", art / "0.png").status == 1
    assert (art / "0.png").read_bytes() == before


def test_the_report_in_a_browser(page, report):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.set_viewport_size({"width": 420, "height": 800})
    page.goto(report.resolve().as_uri())
    assert page.inner_text("h1") == f"{NAME} claims that 4 images derive from their work"
    assert sorted(page.locator(".suspect").all_inner_texts()) == sorted(AWKWARD)
    assert page.get_attribute("#summary td a", "href") == URL
    assert page.inner_text("#prompts li") == "</script>"
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 4
    assert not re.search(r"\byour?\b", page.inner_text("body"), re.IGNORECASE)
    assert page.evaluate("document.documentElement.scrollWidth") <= 420
    assert [url for url in requests if not url.startswith("data:")] == [page.url]
    assert json.loads(page.text_content("#record"))["verdict"] == "detected"
    assert 2 <= len(re.findall(rb"/Type /Page\b", page.pdf())) <= 4
    page.set_viewport_size({"width": 1280, "height": 720})
    assert page.evaluate("document.querySelector('#summary').getBoundingClientRect().bottom") < 720


def test_the_before_and_after_sheet_in_a_browser(page, cli, art):
    (art / "0.png").rename(art / AWKWARD[1])
    cli("protect", art, "--max-size", 300, "--report", "sheet.html")
    page.goto(Path("sheet.html").resolve().as_uri())
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 15
    assert AWKWARD[1] in page.inner_text("body")
