import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

from coprguard_cli.keys import keyring
from coprguard_cli.ledger import database
from tests.helpers import fixed_key, folder_of, marked, marked_folder, paint


def audit(cli, *arguments):
    return cli("audit", *arguments, "--json").json


def subset(name, source, files):
    Path(name).mkdir()
    for number, file in enumerate(files):  # renamed and saved again, as a user might
        Image.open(Path(source, file["path"])).save(f"{name}/pick{number}.jpg", quality=95)
    return name


def test_marked_images_are_detected_in_plain_words(cli, key):
    result = cli("audit", marked_folder("suspects", range(4)))
    assert result.status == 0
    for words in ["Detected.", "p = ", "Flagged: 4 of 4 (100%)", "the default", "base model"]:
        assert words in result.out


def test_clean_images_are_not_and_get_guidance(cli, key):
    result = audit(cli, folder_of("clean", range(4)))
    assert (result["verdict"], result["detection_ratio"]) == ("not_detected", 0)
    assert {"path", "status", "score", "p_value", "flagged"} <= result["files"][0].keys()
    assert "100 or more" in result["next_steps"][0]


def test_the_threshold_flags_but_never_judges(cli, key):
    folder_of("clean", range(4))
    low, usual = audit(cli, "clean", "--threshold", 0.0001), audit(cli, "clean")
    assert low["detection_ratio"] > 0.5 > usual["detection_ratio"]
    assert low["threshold_source"] == "option"
    assert (low["verdict"], low["p_value"]) == (usual["verdict"], usual["p_value"])


@pytest.mark.parametrize("value", [[], ["1.5"], ["-1"], ["nan"], ["high"], ["--json"]])
def test_a_bad_threshold_says_what_to_pass(value, cli, art):
    result = cli("audit", art, "--threshold", *value)
    assert result.status == 2
    assert "between 0 and 1" in result.err


def test_every_key_is_tried_and_paid_for(cli, key):
    marked_folder("suspects", [0])
    alone = audit(cli, "suspects")
    cli("key", "new", "newer")
    both = audit(cli, "suspects")
    assert (both["key"], both["keys_tried"]) == (key.fingerprint, 2)
    assert both["p_value"] / alone["p_value"] == pytest.approx(2, rel=1e-3)


def test_a_baseline_gives_both_z_values(cli, key):
    result = audit(
        cli, marked_folder("suspects", range(3)), "--baseline", folder_of("base", range(3))
    )
    assert result["verdict"] == "detected"
    assert result["baseline"]["z_with"] > result["baseline"]["z_without"]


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
}


def test_reposts_are_copies_not_training(cli, art):
    cli("protect", art)
    Path("found").mkdir()
    for name, edit in EDITS.items():
        edit(Image.open("art-protected/1.png")).save(f"found/{name}.jpg", quality=80)
    result = audit(cli, "found")
    assert {file["copy_of"] for file in result["files"]} == {"1.png"}
    assert result["verdict"] == "detected"
    words = cli("audit", "found").out
    assert "copies of your pictures" in words
    assert "trained" not in words
    assert "learned" not in words


def test_a_slice_of_a_strip_is_a_copy(cli, key):
    Image.fromarray(np.vstack([paint(n, (300, 300)) for n in range(9)])).save("strip.png")
    cli("protect", "strip.png")
    Image.open("protected/strip.png").crop((0, 1010, 300, 1490)).save("slice.jpg")
    assert audit(cli, "slice.jpg")["files"][0]["copy_of"] == "strip.png"


def test_copies_cannot_convict_the_other_images(cli, art):
    cli("protect", art)
    shutil.copytree("art-protected", folder_of("mixed", range(10, 16)), dirs_exist_ok=True)
    result = audit(cli, "mixed")
    assert (result["verdict"], result["copies"]["images"]) == ("not_detected", 3)
    assert result["copies"]["p_value"] <= 1e-6


def test_nor_can_reposts_of_pictures_that_were_protected_on_another_computer(cli, key):
    marked_folder(folder_of("mixed", range(10, 14)), range(3))
    ImageOps.mirror(Image.open("mixed/0.png")).resize((200, 200)).save("mixed/small.jpg")
    result = audit(cli, "mixed", "--report", "report.html")
    assert (result["verdict"], result["copies"]["images"]) == ("not_detected", 4)
    cli("key", "export", "seed.json", "--seed-only")
    assert cli("verify", "report.html", "mixed", "--seed", "seed.json").status == 0


def test_a_picked_set_gets_no_verdict_but_honest_sets_do(cli, key):
    first = audit(cli, folder_of("all", range(30)))
    ranked = sorted(first["files"], key=lambda file: -file["score"])
    for _ in range(2):
        picked = audit(cli, "best" if Path("best").exists() else subset("best", "all", ranked[:8]))
        assert (picked["verdict"], picked["p_value"]) == ("withheld", None)
        assert "best-scoring" in picked["reason"]
    assert audit(cli, folder_of("best", range(40, 50)))["verdict"] == "withheld"
    assert audit(cli, "all")["verdict"] == "not_detected"
    assert audit(cli, subset("even", "all", ranked[1::2]))["verdict"] == "not_detected"
    assert audit(cli, folder_of("all", range(30, 36)))["verdict"] == "not_detected"


def test_a_picked_baseline_gets_no_verdict(cli, key):
    ranked = sorted(audit(cli, folder_of("all", range(30)))["files"], key=lambda f: f["score"])
    worst = subset("worst", "all", ranked[:8])
    result = audit(cli, folder_of("new", range(40, 44)), "--baseline", worst)
    assert "worst-scoring" in result["reason"]


def test_the_ledger_records_protections_and_audits(cli, art, key):
    cli("protect", art)
    cli("audit", "art-protected")
    book = database.Ledger()
    assert {(r.fingerprint, r.mark_version) for r in book.protections()} == {(key.fingerprint, 1)}
    assert [past.verdict for past in book.audits(key.fingerprint)] == ["detected"]
    book.close()


@pytest.mark.parametrize("lose", [Path.unlink, lambda path: path.write_bytes(b"junk" * 999)])
def test_losing_the_ledger_never_stops_an_audit(lose, cli, art):
    cli("protect", art)
    lose(database.path())
    result = audit(cli, "art-protected")
    assert result["verdict"] == "detected"
    assert "unnoticed" in result["notes"][0]


def test_another_artists_marks_find_nothing(cli):
    keyring.add(fixed_key("other"))
    assert audit(cli, marked_folder("theirs", range(6)))["verdict"] == "not_detected"
