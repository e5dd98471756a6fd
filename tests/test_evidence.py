"""What a report and a notice say, and what they must keep to themselves."""

import base64
import hashlib
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps
from safetensors.numpy import save_file

from coprguard_cli.jobs.audit import AuditOptions, audit
from coprguard_cli.jobs.model import result as model
from coprguard_cli.jobs.model.leads import leads
from coprguard_cli.jobs.protect import protect
from coprguard_cli.keys import claimant, keyring, sealing
from coprguard_cli.reports import evidence
from coprguard_cli.reports.evidence import Case, notices
from tests import authority as loopback
from tests.helpers import (
    fixed_key,
    folder_of,
    marked_folder,
    opened,
    paint,
    samples_in,
    trained_key,
)

authority = loopback.authority
PRIVATE = {"legal_name": "Legal Person", "address": "1 Hidden Lane", "phone": "555 0100"}
COPY = "art-protected/secret-0.png"


@pytest.fixture(scope="module")
def studio(tmp_path_factory):
    """A home with three protected pictures. Returns it, and the folder that its ledger names."""
    root = tmp_path_factory.mktemp("studio")
    (root / "art").mkdir()
    for number in range(3):
        paint(number).save(root / f"art/secret-{number}.png", compress_level=1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COPRGUARD_HOME", str(root / "home"))
        keyring.add(fixed_key())
        protect(root / "art")
        claimant.update(name="Pen Name", email="pen@example.org", **PRIVATE)
    return root


@pytest.fixture
def found(studio, home):
    """A repost, an unmarked original and two unrelated files."""
    shutil.copytree(studio / "home", home)
    for name in "art", "art-protected":
        shutil.copytree(studio / name, name)
    Path("found").mkdir()
    cropped = ImageOps.mirror(Image.open(COPY).crop((30, 20, 384, 288)))
    cropped.save("found/repost.jpg", quality=92)
    shutil.copy("art/secret-1.png", "found")
    paint(9).save("found/holiday.png", compress_level=1)
    Path("found/taxes.txt").write_text("private")
    return Path("found")


def sha256(path):
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def images_in(report):
    return [opened(base64.b64decode(data)) for data in re.findall(rb';base64,([^"]+)', report)]


def distance(one, other):
    """Mean difference in levels, at a small size."""
    one, other = (np.asarray(i.convert("RGB").resize((48, 36)), float) for i in (one, other))
    return np.abs(one - other)


def test_a_report_holds_nothing_private(found, tmp_path, studio):
    result = replace(
        audit(list(found.resolve().iterdir())), notes=[f"The ledger {tmp_path} cannot be used."]
    )
    made = evidence.build(result)
    hidden = ["secret-", "holiday", "taxes", str(tmp_path), str(studio), sha256("art/secret-2.png")]
    for name, data in made.files().items():
        words = hidden if name == notices.DMCA else [*hidden, *PRIVATE.values()]
        assert [word for word in words if word.encode() in data] == [], name
    assert b"Pen Name" in made.report
    assert all(value in made.notices[notices.DMCA] for value in PRIVATE.values())
    shown = images_in(made.report)
    assert len(shown) == 3
    assert min(distance(image, paint(number)).mean() for image in shown for number in (1, 9)) > 15


def test_a_repost_stands_aligned_beside_the_marked_copy(found):
    picture, aligned, as_found = images_in(evidence.build(audit(found / "repost.jpg")).report)
    copy, original = (Image.open(path) for path in (COPY, "art/secret-0.png"))
    seen = np.asarray(picture.resize(copy.size, Image.Resampling.BICUBIC), float)
    assert np.mean((seen - np.asarray(copy)) ** 2) < np.mean((seen - np.asarray(original)) ** 2)
    assert distance(picture, aligned)[4:, 5:].mean() < 3 < 15 < distance(picture, as_found).mean()


def test_the_rest_of_a_screenshot_is_not_shown(found):
    screen = Image.new("RGB", (900, 600), "white")
    screen.paste("#f0f", (0, 0, 900, 60))  # the artist's tabs and account name
    screen.paste(Image.open(COPY), (250, 200))
    screen.save("screenshot.png")
    made = evidence.build(audit("screenshot.png"))
    shown = [*images_in(made.report), opened(made.comparisons["comparison-1.jpg"])]
    assert len(shown) == 4
    assert min(np.abs(np.asarray(i, int) - (255, 0, 255)).sum(axis=2).min() for i in shown) > 30


def test_a_strip_is_compared_where_the_repost_shows_it(key):
    strip = Image.new("RGB", (256, 1280))
    for number in range(5):
        strip.paste(paint(number, (256, 256)), (0, 256 * number))
    strip.save("strip.png", compress_level=1)
    Image.open(protect("strip.png").files[0].output).crop((0, 512, 256, 768)).save("panel.png")
    shown = images_in(evidence.build(audit("panel.png")).report)
    assert [distance(image, Image.open("panel.png")).mean() < 6 for image in shown] == [True] * 3


def test_the_original_never_stands_in_for_a_lost_copy(cli, key):
    folder_of("art", [0])
    protect("art")
    Path("art-protected/0.png").rename("repost.png")
    shutil.copy("art/0.png", "art-protected")
    made = evidence.build(audit("repost.png"))
    assert len(images_in(made.report)) == 1
    assert "run protect again" in made.notes[0]


def test_an_unmarked_picture_in_a_collage_is_neither_shown_nor_claimed(found):
    collage = Image.new("RGB", (768, 288))
    collage.paste(Image.open(COPY))
    collage.paste(Image.open("art/secret-1.png"), (384, 0))
    collage.save("collage.png")
    result = audit("collage.png")
    made = evidence.build(result)
    assert len(result.files[0].originals) == 2
    works = sealing.open_sealed(made.report)["works"]
    assert [work["original_sha256"] for work in works] == [sha256("art/secret-0.png")]
    assert [distance(image, paint(0)).mean() < 4 for image in images_in(made.report)] == [True] * 2


def test_an_image_that_matches_no_picture_is_not_called_a_copy(cli, key):
    """A model that was trained on whole frames can put the whole mark into each of its images."""
    made = evidence.build(audit(marked_folder("drawn", [0])))
    assert "1 image derives from my work" in made.notices[notices.FORM]
    assert not re.search("[Aa] copy of|copies of", made.notices[notices.FORM])
    assert "matches no picture in your ledger" in cli("audit", "drawn").out


def test_the_notice_claims_the_proven_repost_alone(cli, found):
    addresses = [
        "found/repost.jpg=https://example.org/p?id=1",
        "found/secret-1.png=https://b.example",
    ]
    options = [part for address in addresses for part in ("--url", address)]
    result = cli(
        "audit", found, "--notice", "out", *options, "--work", f"{COPY}=https://me.example"
    )
    names = {"report.html", "comparison-1.jpg", notices.DMCA, notices.FORM}
    assert (result.status, {path.name for path in Path("out").iterdir()}) == (0, names)
    for name in notices.DMCA, notices.FORM:
        advice, text = Path("out", name).read_text("utf-8").split(notices.CUT)
        assert "not legal advice" in advice
        assert "A copy of picture 1 (comparison 1): https://example.org/p?id=1\n" in text
        assert ": https://me.example\n" in text
        assert [word for word in ("b.example", "train", "timestamp") if word in text] == []
        sworn = [
            line for line in text.splitlines() if re.search("good faith|perjury|confirm", line)
        ]
        assert {line[:3] for line in sworn} == {"[ ]"}
    assert "Signature: [FILL IN" in Path("out", notices.DMCA).read_text("utf-8")
    assert Image.open("out/comparison-1.jpg").width > 1600
    checked = cli("verify", "out/report.html", found).out
    assert "reposts detected" in checked
    assert "It has no timestamp" in checked
    cli("key", "export", "seed.json", "--seed-only")
    arbiter = cli("verify", "out/report.html", found, "--seed", "seed.json", "--originals", "art")
    assert "confirms the mark in 1 of the 1 claimed" in arbiter.out


@pytest.mark.parametrize("verdict", ["suspicious", "not_detected"])
def test_nothing_is_claimed_or_shown_below_detected(verdict, found):
    result = audit([found / "holiday.png", found / "secret-1.png"])
    lesser = {"verdict": verdict, "p_value": 1e-5 if verdict == "suspicious" else 0.5}
    answers = {name: replace(getattr(result, name), **lesser) for name in ("training", "reposts")}
    made = evidence.build(replace(result, **answers), Case(works=[COPY]))
    assert (made.notices, made.comparisons, images_in(made.report)) == ({}, {}, [])
    assert b"This test supports no claim" in made.report


def test_a_miss_writes_no_notice(cli, found):
    result = cli("audit", found / "holiday.png", "--notice", "out", "--json")
    assert (result.status, result.json["verdict"]) == (0, "not_detected")
    assert "no notice" in result.err
    assert not Path("out").exists()


def test_a_model_is_accused_only_if_the_images_are_said_to_be_generated():
    keyring.add(trained_key())
    protect(folder_of("art", range(2)))
    paint(9).save(samples_in("samples") / "holiday.png")
    result = audit("samples", AuditOptions(generated=True))
    case = Case(works=["art/0.png"], prompts=["a portrait"])
    made = evidence.build(result, case)
    assert "a model was trained on my pictures" in made.notices[notices.FORM]
    assert "Prompt used: a portrait" in made.notices[notices.FORM]
    assert notices.ABOUT_TRAINING in made.notices[notices.DMCA]
    assert (len(images_in(made.report)), list(made.comparisons)) == (1 + 12, ["overview.jpg"])
    assert b"holiday" not in made.report
    assert b"None of them agrees" in made.report
    unstated = evidence.build(replace(result, training=replace(result.training, generated=False)))
    assert "model" not in unstated.notices[notices.FORM]
    assert len(images_in(unstated.report)) == 12


def test_a_reproduced_picture_is_a_claim_of_training_with_its_premise(found):
    made = evidence.build(audit(found / "repost.jpg", AuditOptions(generated=True)))
    assert "a model reproduces my pictures" in made.notices[notices.FORM]
    assert "from text alone" in made.notices[notices.FORM]
    assert list(made.comparisons) == ["comparison-1.jpg"]


def model_result(verdict):
    """A real file's leads, with made-up figures: only the report is under test."""
    notes = {"ss_output_name": "<i>Their style</i>", "ss_training_started_at": "1700000000"}
    save_file({"lora_unet_a.lora_down.weight": np.zeros((1, 1))}, "style.safetensors", notes)
    pictures = [
        model.ProbedPicture(p.name, p.resolve(), sha256(p), (288, 384), "", 0.1, 1 / 3, not number)
        for number, p in enumerate(sorted(Path("art").iterdir()))
    ]
    return model.ModelResult(
        verdict=verdict,
        p_value={"detected": 1e-9, "suspicious": 1e-4, "not_detected": 1.0}.get(verdict),
        key=fixed_key(),
        keys_tried=1,
        look=1,
        time="2030-01-01T00:00:00+00:00",
        leads=leads(Path("style.safetensors").resolve()),
        base=model.BaseModel("maker/base", None),
        probe=model.Test(6.5, 1e-10, counted=verdict != "withheld"),
        samples=model.Test(0.5, 0.9),
        base_probe=model.Test(0.1, 1.0, counted=False),
        base_samples=None,
        pictures=pictures,
        other_pictures=[],
        caption="",
        prompts=["their style"],
        sample_paths=[Path("found/holiday.png")],
        device="cpu",
        notes=[f"Read from {Path.cwd()}"],
    )


def test_a_model_is_named_by_its_hash_and_its_own_notes(found):
    made = evidence.build(model_result("detected"))
    page, digest = made.report.decode(), sha256("style.safetensors")
    assert digest in page[: page.index("</header>")]
    assert f"style.safetensors, with the SHA-256 {digest}" in made.notices[notices.DMCA]
    assert "&lt;i&gt;Their style" in page
    assert "14 November 2023, before the claimant marked any picture" in page
    assert [word for word in ("secret-", str(Path.cwd())) if word in page] == []
    assert [distance(image, paint(0)).mean() < 4 for image in images_in(made.report)] == [True]
    assert len(sealing.open_sealed(made.report)["works"]) == 3


@pytest.mark.parametrize("verdict", ["suspicious", "not_detected", "withheld"])
def test_a_model_below_detected_gets_no_notice(verdict, found):
    made = evidence.build(model_result(verdict))
    assert (made.notices, images_in(made.report)) == ({}, [])
    assert b"This test supports no claim" in made.report


def test_a_second_notice_replaces_nothing(cli, found):
    cli("audit", found / "repost.jpg", "--notice", "out")
    Path("out", notices.DMCA).write_text("signed")
    cli("audit", found / "repost.jpg", "--notice", "out")
    texts = [path.read_text("utf-8") for path in sorted(Path("out").rglob(notices.DMCA))]
    assert [text == "signed" for text in texts] == [True, False]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--notice", "found/out"], "outside found"),
        (["--notice", COPY], "is a file"),
        (["--url", "https://example.org"], "add --report"),
        (["--report", "r.html", "--url", "example.org"], "starts with https://"),
        (["--report", "r.html", "--url", "javascript:alert(1)"], "starts with https://"),
        (["--report", "r.html", "--url", "https://me:pw@example.org"], "holds a login"),
        (["--report", "r.html", "--url", "absent.png=https://example.org"], "absent.png"),
        (["--report", "r.html", "--work", "found/holiday.png"], "neither a picture"),
    ],
)
def test_a_wrong_option_stops_before_the_audit(options, said, cli, found):
    result = cli("audit", found, *options)
    assert (result.status, result.out) == (2, "")
    assert said in result.err


def test_an_address_may_hold_another(found):
    url = "https://example.org/go?to=https://example.com/a"
    parsed = Case([url, f"{COPY}={url}"]).suspect_addresses()
    assert [(address.url, address.sha256) for address in parsed] == [
        (url, None),
        (url, sha256(COPY)),
    ]


def test_verify_checks_the_timestamp_offline(cli, found, authority, home):
    keyring.add(fixed_key("second"))
    stamped = cli("stamp", "--trust", authority.root, "--json")
    assert authority.url in stamped.err
    keyring.path_of("second").unlink()
    cli("audit", found / "repost.jpg", "--report", "r.html")
    shutil.rmtree(home)
    check = ["verify", "r.html", found / "repost.jpg"]
    stamp = cli(*check, "--trust", authority.root, "--json").json["stamp"]
    assert (stamp["status"], stamp["keys"], stamp["stamped_pictures"]) == ("trusted", 2, 1)
    assert stamp["key_time"] == stamp["picture_time"] == stamped.json["time"]
    untrusted = cli(*check, "--json")
    assert (untrusted.status, untrusted.json["valid"]) == (1, False)
    assert "NOT confirmed" in cli(*check).out
    assert len(authority.requests) == 1

    body = sealing.SEAL.sub(b"", Path("r.html").read_bytes())
    assert fixed_key("second").fingerprint.encode() not in body
    assert sha256("art/secret-1.png").encode() not in body
    fewer = body.replace(b'"keys_tried": 2', b'"keys_tried": 1')
    Path("r.html").write_bytes(sealing.seal(fewer, fixed_key()))
    assert "counts 2 keys" in cli(*check, "--trust", authority.root).err
    other = re.sub(rb'"proven": \["\w+', b'"proven": ["' + b"0" * 64, body)
    Path("r.html").write_bytes(sealing.seal(other, fixed_key()))
    assert "1 picture has no timestamp" in cli(*check, "--trust", authority.root).out


def test_details_are_entered_once(cli):
    cli("claimant", "--name", " Pen\nName ", "--phone", "555 0100")
    assert cli("claimant", "--email", "nonsense").status == 2
    stored = cli("claimant", "--email", "pen@example.org", "--phone", "", "--json").json
    assert {name: text for name, text in stored.items() if text} == {
        "name": "Pen Name",
        "email": "pen@example.org",
    }
    assert "Pen Name" in cli("claimant").out
    assert "No details" in cli("claimant", "--forget").out
