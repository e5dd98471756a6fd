"""The product's main claim, on real samples; and what must not be able to fake it."""

import shutil
from pathlib import Path

import pytest
from PIL import Image, ImageOps

from coprguard_cli.jobs.audit import audit_apart
from coprguard_cli.keys import keyring
from coprguard_cli.ledger import audits
from tests.helpers import fixed_key, folder_of, marked, paint, samples_in, trained_key

EDITS = {
    "border": lambda image: ImageOps.expand(image, 10, "black"),
    "caption": lambda image: ImageOps.expand(image, (0, 50, 0, 0), "white"),
    "screenshot": lambda image: ImageOps.expand(image, (150, 70), "#223"),
    "crop": lambda image: image.crop((40, 20, 300, 215)),
}


@pytest.fixture(autouse=True)
def artist():
    keyring.add(trained_key())


@pytest.fixture(scope="module")
def published():
    return [marked(paint(100 + number), trained_key()) for number in range(10)]


def audit(cli, *arguments):
    return cli("audit", *arguments, "--json").json


def reposts_in(name, images, edit):
    Path(name).mkdir(exist_ok=True)
    for number, image in enumerate(images):
        EDITS[edit](image).save(f"{name}/repost-{number}.jpg", quality=85)
    return Path(name)


def test_a_model_that_trained_on_marked_pictures_is_detected_in_plain_words(cli):
    result = cli("audit", samples_in("suspects"))
    assert result.status == 0
    for words in ["Detected. Your mark is spread", "p = ", "Flagged:", "learned", "base model"]:
        assert words in result.out


def test_its_control_is_not_and_nor_is_another_key(cli):
    assert audit(cli, samples_in("control", model="control"))["verdict"] == "not_detected"
    keyring.add(fixed_key())
    assert audit(cli, samples_in("suspects"), "--key", "default")["verdict"] == "not_detected"


def test_every_key_is_tried_and_paid_for(cli):
    alone = audit(cli, samples_in("suspects"))
    cli("key", "new", "newer")
    both = audit(cli, "suspects")
    assert (both["key"], both["keys_tried"]) == (trained_key().fingerprint, 2)
    assert both["p_value"] / alone["p_value"] == pytest.approx(2, rel=1e-3)


def test_an_audit_apart_is_a_first_audit_and_leaves_the_ledger_alone(cli, home):
    apart = audit_apart(samples_in("suspects", slice(12)), trained_key())
    assert not (home / "ledger.sqlite").exists()
    assert apart.p_value == audit(cli, "suspects")["p_value"] < 1e-6


def test_a_baseline_gives_both_z_values(cli):
    base = samples_in("base", model="control")
    result = audit(cli, samples_in("suspects"), "--baseline", base)
    assert result["verdict"] == "detected"
    assert result["baseline"]["z_with"] != result["baseline"]["z_without"] == result["z"]


def test_a_trace_is_suspicious_and_repeating_it_is_no_proof(cli):
    samples_in("thin", model="control")
    result = cli("audit", samples_in("thin", slice(11)), "--generated")
    assert "Suspicious." in result.out
    assert "confirms nothing" in result.out


@pytest.mark.parametrize(("reposts", "innocent"), [(1, 0), (3, 8), (8, 8), (10, 0)])
@pytest.mark.parametrize("edit", EDITS)
def test_unrecognised_reposts_carry_no_verdict(edit, reposts, innocent, published, cli):
    samples_in("found", slice(innocent), "control")
    result = audit(cli, reposts_in("found", published[:reposts], edit))
    assert (result["training"]["images"], result["verdict"]) == (reposts + innocent, "not_detected")


def test_the_images_that_carry_a_result_are_named(published, cli):
    samples_in("found", model="control")
    reposts_in("found", published[:5], "border")
    training = audit(cli, "found")["training"]
    assert not training["spread"]
    assert training["carried_by"]
    assert all(name.startswith("repost") for name in training["carried_by"])
    words = cli("audit", "found").out
    assert training["carried_by"][0] in words
    assert "no training" in words


def test_one_image_saved_many_times_counts_once(cli):
    (path,) = samples_in("many", slice(1)).iterdir()
    for quality in range(80, 92):
        Image.open(path).save(f"many/{quality}.jpg", quality=quality)
    assert audit(cli, "many")["training"]["images"] == 1


def test_the_best_images_of_earlier_audits_count_with_the_rest(cli, home):
    """The samples stand for an innocent model's luckiest images."""
    Path("best").mkdir()
    for batch in range(3):
        folder_of(f"batch-{batch}", range(20 * batch, 20 * batch + 20), (160, 160))
        samples_in(f"batch-{batch}", slice(4 * batch, 4 * batch + 4))
        audit(cli, f"batch-{batch}")
        for path in Path(f"batch-{batch}").glob("marked-*"):  # renamed and saved again
            Image.open(path).save(f"best/pick-{path.stem}.png")
    training = audit(cli, "best")["training"]
    assert (training["verdict"], training["earlier_images"]) == ("not_detected", 60)
    assert "also counts 60 images" in cli("audit", "best").out
    (home / "ledger.sqlite").unlink()
    assert audit(cli, "best")["verdict"] == "detected"


def test_choosing_among_whole_audits_is_paid_for(cli):
    for number in range(6):
        audit(cli, folder_of(f"single-{number}", [number], (160, 160)))
    training = audit(cli, "single-1", "single-2", "single-4")["training"]
    assert (training["look"], training["price"]) == (5, 5 * 6 * 2 * 4 * 6)


def test_a_baseline_cannot_be_picked_either(cli):
    audit(cli, samples_in("base", model="control"))
    some = samples_in("some", slice(3), "control")
    training = audit(cli, samples_in("suspects"), "--baseline", some)["training"]
    assert training["earlier_images"] == len(list(Path("base").iterdir())) - 3


def test_looks_stay_apart_when_the_clock_stands_still(cli, monkeypatch):
    monkeypatch.setattr(audits, "now", lambda: "2030-01-01T00:00:00.000000+00:00")
    audit(cli, folder_of("first", [0]), "--baseline", folder_of("base", [1]))
    assert audit(cli, "first")["training"]["earlier_images"] == 0
    assert audit(cli, folder_of("next", [2]))["training"]["look"] == 3


def test_an_honest_user_keeps_the_verdict(cli):
    samples_in("suspects", slice(16))
    paint(1).save("suspects/stray.png")
    first = audit(cli, "suspects")
    assert first["verdict"] == "detected"
    audit(cli, samples_in("control", model="control"))
    assert audit(cli, "suspects")["p_value"] == first["p_value"]

    Path("suspects/stray.png").unlink()
    assert audit(cli, "suspects")["verdict"] == "detected"
    assert audit(cli, samples_in("half", slice(0, 16, 2)))["verdict"] == "detected"
    assert audit(cli, samples_in("suspects"))["verdict"] == "detected"


def test_one_folder_of_two_is_judged_by_itself(cli):
    samples_in("all/suspect")
    samples_in("all/base", model="control")
    audit(cli, "all")
    training = audit(cli, "all/suspect")["training"]
    assert (training["verdict"], training["earlier_images"]) == ("detected", 0)


def test_a_restored_computer_answers_as_the_old_one_did(cli, home):
    cli("protect", folder_of("art", [1], (384, 288)))
    audit(cli, samples_in("suspects"), folder_of("suspects", [2]))
    Path("suspects/2.png").unlink()
    EDITS["caption"](Image.open("art-protected/1.png")).save("suspects/repost.jpg")
    before = audit(cli, "suspects")
    assert (before["training"]["earlier_images"], before["copies"]["marked"]) == (1, 1)
    cli("key", "export", "backup.json")
    for folder in (home, "art", "art-protected"):
        shutil.rmtree(folder)
    cli("key", "import", "backup.json")
    assert audit(cli, "suspects") | {"time": ""} == before | {"time": ""}
