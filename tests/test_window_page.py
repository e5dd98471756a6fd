"""The window as an artist uses it, in Chromium."""

import base64
import queue
import shutil
import sys
import threading
import zipfile
from pathlib import Path

import pytest
from PIL import Image, ImageOps

import coprguard_cli as coprguard
from coprguard_cli.app.screens import protect as protect_screen
from coprguard_cli.keys import keyring, sealing
from coprguard_cli.reports import wording
from tests import authority as loopback
from tests import window as served
from tests.helpers import encoded, folder_of, marked_folder, paint, snapshot

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
window, authority = served.window, loopback.authority
MARKUP = "&lt;b&gt;" if sys.platform == "win32" else "<img src=x onerror=alert(1)>"
PATIENCE_MS = 60_000


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("google-chrome")
    if not program:
        pytest.skip("no Chromium on PATH")
    expect.set_options(timeout=PATIENCE_MS)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser, window):
    """Fails a test whose page throws, breaks its policy or asks for anything from elsewhere."""
    page, faults = browser.new_page(), []
    page.set_default_timeout(PATIENCE_MS)
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
    page.on("request", lambda r: r.url.startswith(window.address.url) or faults.append(r.url))
    page.goto(window.address.url)
    yield page
    page.close()
    assert faults == []


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def press(page, name, role="button"):
    """By the keyboard."""
    control = page.get_by_role(role, name=name, exact=role == "button").first
    expect(control).to_be_enabled()
    control.press("Enter")


def text(page, words):
    return page.get_by_text(words).filter(visible=True).first


def pick(page, path, confirm="Choose this folder"):
    address = page.get_by_label("Folder", exact=True)
    expect(address).not_to_have_value("")
    address.fill(f'"{Path(path).absolute()}"')
    address.press("Enter")
    if Path(path).is_dir():
        expect(address).to_have_value(str(Path(path).absolute()))
        press(page, confirm)
    expect(address).to_have_count(0)


def choose(page, path):
    press(page, "Choose…")
    pick(page, path)


def drop(page, *paths):
    """As from a file manager, so that folders arrive as folders."""
    data = {"items": [], "files": [str(Path(p).absolute()) for p in paths], "dragOperationsMask": 1}
    session = page.context.new_cdp_session(page)
    expect(button(page, "Choose…").first).to_be_visible()
    for kind in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": kind, "x": 700, "y": 60, "data": data})


def canvas(page):
    return base64.b64decode(page.locator("canvas").evaluate("c => c.toDataURL()").split(",")[1])


def test_protecting_and_judging_the_mark_by_keyboard(page):
    art = folder_of("art", [0], (384, 288))
    paint(1).save(art / f"{MARKUP}.png")
    Image.new("RGB", (200, 200)).save(art / f"blank {MARKUP}.png")
    before = snapshot(art)
    choose(page, art)
    press(page, "Protect")
    for words in ("Protected 2 pictures", "NOT PROTECTED", f"blank {MARKUP}.png: blank"):
        expect(text(page, words)).to_be_visible()
    expect(page.get_by_role("link", name="Back it up")).to_be_visible()
    assert snapshot(art) == before
    assert {path.name for path in Path("art-protected").iterdir()} == {"0.png", f"{MARKUP}.png"}

    press(page, "0.png")
    expect(text(page, "200%")).to_be_visible()
    protected = canvas(page)
    page.keyboard.press("Space")
    expect(button(page, "Original")).to_have_attribute("aria-pressed", "true")
    assert canvas(page) != protected
    page.keyboard.press("Space")
    assert canvas(page) == protected
    page.keyboard.press("+")
    expect(text(page, "300%")).to_be_visible()
    page.keyboard.press("n")
    expect(page.get_by_role("dialog").get_by_text(f"{MARKUP}.png")).to_be_visible()
    page.keyboard.press("Escape")
    expect(button(page, "0.png")).to_be_focused()


def test_a_dropped_folder_is_protected_and_listed(page, key, tmp_path, authority, monkeypatch):
    monkeypatch.setenv("COPRGUARD_TRUST", str(authority.root))
    folder_of("art", [0])
    folder_of("art/夜", [1])
    drop(page, "art")
    expect(text(page, "2 pictures")).to_be_visible()
    press(page, "Protect")
    expect(text(page, "Protected 2 pictures")).to_be_visible()
    copies = tmp_path / "Pictures/coprguard-protected/art"
    assert set(snapshot(copies)) == {copies / "0.png", copies / "夜/1.png"}

    press(page, "My pictures", "link")
    expect(text(page, "2 protected pictures")).to_be_visible()
    page.get_by_label("Search").fill("夜")
    expect(text(page, "1 protected picture")).to_be_visible()
    expect(text(page, authority.url)).to_be_visible()
    press(page, "Get a timestamp")
    expect(text(page, "stamped 1 key and 2 new pictures")).to_be_visible()


def test_work_survives_a_reload_and_can_be_cancelled(page, key, monkeypatch):
    real, release = protect_screen.job.protect, threading.Event()

    def held_after_one(paths, options, progress):
        def slowly(stage, done, total):
            progress(stage, done, total)
            while done == 1 and not release.wait(0.02):
                progress(stage, done, total)

        return real(paths, options, slowly)

    monkeypatch.setattr(protect_screen.job, "protect", held_after_one)
    choose(page, folder_of("art", range(3)))
    press(page, "Protect")
    expect(text(page, "1 of 3")).to_be_visible()
    page.reload()
    expect(text(page, "1 of 3")).to_be_visible()
    press(page, "Cancel")
    expect(text(page, "Cancelled")).to_be_visible()
    assert Path("art-protected/0.png").exists()

    release.set()
    press(page, "Protect")
    expect(text(page, "Already protected")).to_be_visible()
    page.reload()
    expect(text(page, "Judge the mark by eye")).to_be_visible()
    assert len(snapshot("art-protected")) == 3


def test_a_folder_keeps_its_settings_from_week_to_week(page, key):
    coprguard.protect(folder_of("art", [0]), coprguard.ProtectOptions(max_size=200, format="webp"))
    choose(page, "art")
    expect(page.get_by_label("Longer side")).to_have_value("200")
    press(page, "Protect")
    expect(text(page, "Nothing new")).to_be_visible()
    press(page, "Protect more")
    page.get_by_label("Longer side").select_option("")
    press(page, "Protect")
    expect(text(page, "Protected 1 picture")).to_be_visible()
    assert Image.open("art-protected/0.webp").size == (256, 256)


def test_a_repost_leads_to_a_report_that_verifies(page, key):
    coprguard.protect(folder_of("art", [0], (384, 288)))
    found = folder_of("found", [5])
    repost = ImageOps.expand(Image.open("art-protected/0.png"), 12)
    (found / f"{MARKUP}.jpg").write_bytes(encoded(repost, "JPEG", quality=90))
    press(page, "Check images", "link")
    drop(page, *found.iterdir())
    press(page, "Check")
    expect(page.locator(".verdict")).to_have_text(["Not detected", "Detected"])
    headlines = [answer.headline for answer in wording.answers(coprguard.audit(found))]
    expect(page.locator(".verdict + p")).to_have_text(headlines)
    expect(page.locator(".pair .name")).to_have_text([f"{MARKUP}.jpg", "0.png"])
    expect(text(page, "p = ")).to_have_count(0)
    text(page, "The statistics").press("Enter")
    expect(text(page, "Reposts: p = ")).to_be_visible()

    text(page, "Make a signed report").press("Enter")
    page.get_by_role("textbox", name="Your name").fill(MARKUP)
    page.get_by_role("textbox", name="Where you found it").fill("https://example.org/post")
    press(page, "Make the report")
    expect(text(page, "Save the report")).to_be_visible()
    page.reload()
    with page.expect_download() as saved:
        press(page, "Save everything", "link")
    zipfile.ZipFile(saved.value.path()).extractall("evidence")
    assert coprguard.verify("evidence/report.html", found).key == key.fingerprint
    notice = Path("evidence/site-form.txt").read_text("utf-8")
    assert MARKUP in notice
    assert "https://example.org/post" in notice


def test_a_model_file_is_read_and_tested(page, art, monkeypatch):
    pytest.importorskip("torch")
    from coprguard_cli.generators import samples
    from tests import pipelines
    from tests.learning import KOHYA, write_lora

    monkeypatch.setattr(samples, "STEPS", 2)
    pipelines.sd1().save_pretrained("base")
    write_lora(KOHYA | {"modelspec.title": MARKUP})
    coprguard.protect(art / "0.png")
    press(page, "Check a model", "link")
    drop(page, "style.safetensors")
    expect(page.get_by_role("definition").get_by_text(MARKUP)).to_be_visible()
    press(page, "Test the model")
    expect(text(page, "Choose the base model first")).to_be_visible()
    choose(page, "base")
    text(page, "Settings").press("Enter")
    page.get_by_label("Images to generate").select_option("0")
    press(page, "Test the model")
    expect(page.locator(".verdict")).to_have_text("Not detected")
    text(page, "The statistics").press("Enter")
    expect(page.get_by_role("cell", name="Probe", exact=True)).to_be_visible()
    text(page, "Make a signed report").press("Enter")
    press(page, "Make the report")
    with page.expect_download() as saved:
        press(page, "Save the report", "link")
    assert sealing.open_sealed(Path(saved.value.path()).read_bytes())["subject"] == "model"


def test_a_locked_backup_restores_on_another_computer(page, key, home):
    Path("stick").mkdir()
    press(page, "Key and backup", "link")
    expect(text(page, "A backup is due")).to_be_visible()
    for label in ("Passphrase (optional)", "The passphrase again"):
        page.get_by_label(label).fill("correct horse")
    press(page, "Save a backup…")
    pick(page, "stick", "Save here")
    expect(text(page, "Backed up 1 key")).to_be_visible()
    expect(text(page, "A backup is due")).to_have_count(0)

    shutil.rmtree(home)
    page.reload()
    expect(text(page, "There is no key here yet")).to_be_visible()
    drop(page, *Path("stick").iterdir())
    expect(button(page, "Remove")).to_be_visible()
    press(page, "Restore")
    expect(text(page, "This backup is locked")).to_be_visible()
    page.get_by_label("Its passphrase").fill("correct horse")
    press(page, "Restore")
    expect(page.get_by_role("cell", name=key.fingerprint)).to_be_visible()
    assert keyring.stored() == [key]


def test_keys_are_made_and_chosen_and_an_arbiter_gets_the_reports_seed(page, key, cli):
    cli("audit", marked_folder("found", [0]), "--report", "report.html")
    Path("stick").mkdir()
    press(page, "Key and backup", "link")
    text(page, "Make a new key").press("Enter")
    page.get_by_label("A name for it").fill("夜 studio")
    press(page, "Make the key")
    expect(page.get_by_role("row", name="夜 studio")).to_contain_text("Marks your new pictures")

    text(page, "Let an arbiter check a report").press("Enter")
    press(page, "Save the seed…")
    expect(text(page, "Choose the report first")).to_be_visible()
    button(page, "Choose…").last.press("Enter")
    pick(page, "report.html")
    press(page, "Save the seed…")
    pick(page, "stick", "Save here")
    expect(text(page, "Wrote the seed of 'default'")).to_be_visible()
    options = coprguard.VerifyOptions(seed=next(Path("stick").iterdir()))
    assert coprguard.verify("report.html", "found", options).recomputed

    press(page, "Mark with this")
    expect(page.get_by_role("row", name="default")).to_contain_text("Marks your new pictures")
    assert keyring.marking_key() == key


def test_a_damaged_ledger_is_repaired_and_the_copies_are_shown(page, key, home, monkeypatch):
    opened = queue.Queue()
    monkeypatch.setattr(protect_screen, "_open_folder", opened.put)
    (home / "ledger.sqlite").write_bytes(b"junk" * 999)
    choose(page, folder_of("art", [0]))
    press(page, "Protect")
    expect(text(page, "Repair (in Key and backup)")).to_be_visible()

    press(page, "Key and backup", "link")
    text(page, "Something is not working").press("Enter")
    press(page, "Check this installation")
    expect(text(page, "is damaged")).to_be_visible()
    press(page, "Repair")
    expect(text(page, "Rebuilt the ledger")).to_be_visible()
    expect(text(page, "is damaged (")).to_have_count(0)

    press(page, "Protect", "link")
    press(page, "Protect")
    press(page, "Open the folder of copies")
    assert opened.get(timeout=PATIENCE_MS / 1000) == Path("art-protected").absolute()


def test_the_theme_follows_the_system_until_it_is_chosen(page):
    def is_dark():
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(colour[4:].split(",")[0]) < 128

    assert not is_dark()
    page.emulate_media(color_scheme="dark")
    assert is_dark()
    press(page, "Light or dark")
    assert not is_dark()
