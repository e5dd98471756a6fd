import csv
import json
import re
import shutil
from pathlib import Path

import pytest

from coprguard_cli.keys import sealing
from tests.helpers import fixed_key, folder_of, marked_folder, paint

AWKWARD = ["=1+1.png", "<img src=x onerror=alert(1)>.png", "夜桜 & 'été'.png", "a<!--<script>.png"]


@pytest.fixture
def report(cli, key):
    folder = marked_folder("suspects", range(len(AWKWARD)))
    for number, name in enumerate(AWKWARD):
        (folder / f"{number}.png").rename(folder / name)
    cli("audit", folder, "--report", "report.html", "--csv", "rows.csv")
    cli("key", "export", "seed.json", "--seed-only")
    return Path("report.html")


@pytest.fixture
def page():
    from playwright.sync_api import sync_playwright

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
    report.write_bytes(report.read_bytes().replace(b"\n", b"\r\n"))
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
        (b"4 of 4", b"5 of 4"),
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


def test_the_seed_recomputes_the_verdict_but_cannot_sign(cli, report, key, home):
    shutil.rmtree(home)
    assert cli("verify", report, "suspects", "--seed", "seed.json", "--json").json["recomputed"]
    assert key.identity.hex() not in Path("seed.json").read_text()
    assert cli("key", "import", "seed.json").status == 1


def test_another_seed_is_refused(cli, report):
    cli("key", "new", "second")
    cli("key", "export", "other.json", "--seed-only")
    assert "does not belong" in cli("verify", report, "suspects", "--seed", "other.json").err


def test_the_seed_exposes_a_signers_own_lie(cli, key):
    cli("audit", folder_of("clean", range(3)), "--report", "report.html")
    cli("key", "export", "seed.json", "--seed-only")
    resigned(Path("report.html"), key, b'"not_detected"', b'"detected"')
    assert cli("verify", "report.html", "clean").status == 0
    assert cli("verify", "report.html", "clean", "--seed", "seed.json").status == 1


def test_a_report_with_copies_and_a_baseline_is_recomputed(cli, art):
    cli("protect", art)
    marked_folder("art-protected", range(10, 13))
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
    assert page.inner_text("#verdict h2") == "Detected"
    assert sorted(page.locator("#files td span").all_inner_texts()) == sorted(AWKWARD)
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 6
    assert page.locator("svg").count() == 2
    assert page.evaluate("document.documentElement.scrollWidth") <= 420
    assert [url for url in requests if not url.startswith("data:")] == [page.url]
    assert json.loads(page.text_content("#record"))["verdict"] == "detected"
    assert 2 <= len(re.findall(rb"/Type /Page\b", page.pdf())) <= 4


def test_the_before_and_after_sheet_in_a_browser(page, cli, art):
    (art / "0.png").rename(art / AWKWARD[1])
    cli("protect", art, "--max-size", 300, "--report", "sheet.html")
    page.goto(Path("sheet.html").resolve().as_uri())
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 15
    assert AWKWARD[1] in page.inner_text("body")
