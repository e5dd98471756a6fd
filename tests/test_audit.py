"""The audit's options, and its answer about reposts."""

import csv
import hashlib
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

from coprguard_cli.jobs.audit.history import History
from coprguard_cli.keys import keyring
from coprguard_cli.ledger import database
from coprguard_cli.statistics import calibration
from tests.helpers import fixed_key, folder_of, marked, marked_folder, paint


def audit(cli, *arguments):
    return cli("audit", *arguments, "--json").json


def test_clean_images_are_not_detected_and_get_guidance(cli, art):
    cli("protect", art)
    result = audit(cli, folder_of("clean", range(10, 14)))
    assert (result["verdict"], result["detection_ratio"]) == ("not_detected", 0)
    assert {"path", "status", "score", "p_value", "flagged"} <= result["files"][0].keys()
    assert "100 or more" in result["next_steps"][0]
    assert f"first picture on {result['first_protected'][:10]}" in cli("audit", "clean").out


def test_the_threshold_flags_but_never_judges(cli, key):
    folder_of("clean", range(4))
    low, usual = audit(cli, "clean", "--threshold", 0.0001), audit(cli, "clean")
    assert low["detection_ratio"] > 0.5 > usual["detection_ratio"]
    assert low["threshold_source"] == "option"
    assert (low["z"], low["verdict"]) == (usual["z"], usual["verdict"])


@pytest.mark.parametrize("value", [[], ["1.5"], ["-1"], ["nan"], ["high"], ["--json"]])
def test_a_bad_threshold_says_what_to_pass(value, cli, art):
    result = cli("audit", art, "--threshold", *value)
    assert result.status == 2
    assert "between 0 and 1" in result.err


@pytest.mark.parametrize("content", ["", '{"coprguard": "calibration", "format": 1}'])
def test_a_damaged_calibration_does_not_stop_an_audit(content, cli, art, key):
    calibration.path_for(key.fingerprint).parent.mkdir()
    calibration.path_for(key.fingerprint).write_text(content)
    result = audit(cli, art)
    assert result["threshold_source"] == "default"
    assert "coprguard calibrate" in result["notes"][-1]


@pytest.mark.parametrize("direction", [1, -1])
def test_a_baseline_that_leans_on_the_key_is_refused(direction, cli, key):
    Path("base").mkdir()
    for number in range(3):
        clean = np.array(paint(number), int)
        leaning = clean + direction * (np.array(marked(paint(number))) - clean)
        Image.fromarray(leaning.clip(0, 255).astype(np.uint8)).save(f"base/{number}.png")
    result = cli("audit", folder_of("innocent", range(5, 8)), "--baseline", "base")
    assert result.status == 1
    assert "baseline is refused" in result.err


EDITS = {
    "small": lambda image: image.reduce(2),
    "mirrored": ImageOps.mirror,
    "cropped": lambda image: image.crop((50, 10, 357, 240)),
    "square": lambda image: image.crop((70, 0, 358, 288)).resize((512, 512)),
    "darker": lambda image: image.point(lambda level: level * 0.8),
    "bordered": lambda image: ImageOps.expand(image, (12, 60, 12, 12), "black"),
    "turned": lambda image: image.rotate(6, Image.Resampling.BICUBIC, expand=True),
}


def test_edited_reposts_are_found_with_their_mark_and_say_nothing_of_training(cli, art):
    cli("protect", art)
    Path("found").mkdir()
    for name, edit in EDITS.items():
        edit(Image.open("art-protected/1.png")).save(f"found/{name}.jpg", quality=80)
    result = audit(cli, "found")
    assert {(file["copy_of"], file["marked"]) for file in result["files"]} == {("1.png", True)}
    assert (result["verdict"], result["subject"], result["training"]) == (
        "detected",
        "copies",
        None,
    )
    words = cli("audit", "found").out
    assert "reposts of your pictures" in words
    assert "learn" not in words


def test_an_unmarked_original_is_a_repost_without_the_mark(cli, art):
    cli("protect", art)
    result = audit(cli, art)
    assert (result["copies"]["images"], result["verdict"]) == (3, "not_detected")
    assert cli("audit", art).out.count("no mark found") == 3


def test_a_mark_that_is_too_faint_for_proof_is_not_called_missing(cli, art, monkeypatch):
    cli("protect", art / "0.png")
    monkeypatch.setattr(History, "count_reposts", lambda *_: 10**300)
    words = cli("audit", "art/protected").out
    assert "mark faint" in words
    assert "unmarked" not in words


def test_a_slice_of_a_strip_is_a_repost(cli, key):
    Image.fromarray(np.vstack([paint(n, (300, 300)) for n in range(9)])).save("strip.png")
    cli("protect", "strip.png")
    Image.open("protected/strip.png").crop((0, 1010, 300, 1490)).save("slice.jpg")
    assert audit(cli, "slice.jpg")["files"][0]["copy_of"] == "strip.png"


@pytest.mark.parametrize("has_ledger", [True, False])
def test_neither_answer_depends_on_the_others_files(has_ledger, cli, art):
    cli("protect", art)
    if not has_ledger:
        database.path().unlink()
    reposts, others = audit(cli, "art-protected"), audit(cli, folder_of("others", range(10, 13)))
    both = audit(cli, "art-protected", "others")
    assert both["training"]["verdict"] == others["training"]["verdict"] == "not_detected"
    assert both["copies"]["verdict"] == reposts["copies"]["verdict"] == "detected"
    assert both["copies"]["marked"] == reposts["copies"]["marked"]
    if has_ledger:  # without it, a repost whose picture layer is faint joins the other images
        assert (both["training"], both["copies"]["marked"]) == (others["training"], 3)


def test_each_repost_is_read_with_its_own_key(cli, art, key):
    cli("protect", art)
    cli("key", "new", "newer")
    cli("protect", folder_of("later", [7]))
    files = cli("audit", "art-protected", "later-protected", folder_of("x", [9]), "--json").files
    assert [files[name]["marked"] for name in ("0.png", "7.png", "9.png")] == [True, True, False]
    assert files["0.png"]["key"] == key.fingerprint != files["7.png"]["key"]


def test_reposts_pay_for_every_image_and_key_that_was_tried(cli, key):
    first = audit(cli, marked_folder("found", [0]))["copies"]
    audit(cli, folder_of("others", range(10, 13)))
    cli("key", "new", "newer")
    later = audit(cli, "found", "--key", "default")["copies"]
    assert (first["tried"], later["tried"]) == (1, 8)
    assert later["p_value"] / first["p_value"] == pytest.approx(8)


def test_a_generated_image_that_reproduces_a_picture_shows_training(cli, art):
    cli("protect", art)
    Image.open("art-protected/1.png").save(folder_of("drawn", range(10, 13)) / "1.jpg", quality=90)
    assert audit(cli, "drawn")["verdict"] == "not_detected"
    result = audit(cli, "drawn", "--generated")
    assert (result["verdict"], result["training"]["from_memory"]) == ("detected", True)
    assert "from memory" in cli("audit", "drawn", "--generated").out


def test_the_artists_own_file_is_never_taken_for_a_memorised_picture(cli, art):
    cli("protect", art / "1.png")
    shutil.copy("art/protected/1.png", folder_of("drawn", [10]) / "for comparison.png")
    result = cli("audit", "drawn", "--generated")
    assert (result.status, result.out) == (2, "")
    assert "for comparison.png is your own protected copy" in result.err


@pytest.mark.parametrize("lose", [Path.unlink, lambda path: path.write_bytes(b"junk" * 999)])
def test_losing_the_ledger_never_stops_an_audit(lose, cli, art):
    cli("protect", art)
    lose(database.path())
    result = audit(cli, "art-protected", folder_of("others", [10]))
    assert (result["verdict"], result["copies"]["verdict"]) == ("not_detected", "detected")
    assert "unnoticed" in result["notes"][0]


def test_another_artists_marks_find_nothing(cli):
    keyring.add(fixed_key("other"))
    assert audit(cli, marked_folder("theirs", range(6)))["verdict"] == "not_detected"


def test_the_table_names_no_unrelated_file_and_no_original(cli, art):
    original = (art / "0.png").rename("client's name.png")
    cli("protect", original)
    Path("protected", original).rename(folder_of("found", [10]) / "post.png")
    Path("found/tax return.pdf").write_bytes(b"%PDF-1.4")
    cli("audit", "found", "--csv", "rows.csv")
    rows = csv.DictReader(Path("rows.csv").read_text("utf-8-sig").splitlines())
    assert {row["path"]: row["copy_of"] for row in rows} == {
        "10.png": "",
        "post.png": hashlib.sha256(original.read_bytes()).hexdigest(),
    }
