"""The audit of a model file, from the command line. `learned` stands in for training."""

import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from coprguard_cli.generators import samples, search, suspect, trainers
from coprguard_cli.generators.autoencoder import Autoencoder, to_tensor
from coprguard_cli.generators.framing import Framing
from coprguard_cli.generators.originals import Original, Probed
from coprguard_cli.generators.response import Responses
from coprguard_cli.generators.work import Work
from coprguard_cli.jobs.model import originals
from coprguard_cli.jobs.model.audit import ModelOptions, audit_model
from coprguard_cli.jobs.model.judge import judge, probe_test
from coprguard_cli.keys import sealing
from coprguard_cli.keys.key import Seed
from coprguard_cli.ledger.database import Ledger
from coprguard_cli.ledger.pictures import Pictures
from coprguard_cli.mark import private
from coprguard_cli.mark.version import Reading
from coprguard_cli.mark.versions import CURRENT
from coprguard_cli.progress import silent
from coprguard_cli.statistics import tails
from tests import pipelines
from tests.helpers import ROOT, fixed_key, opened, paint
from tests.learning import BUCKET, KOHYA, centre, plain_latent, teach, write_lora
from tests.test_private_layer import protected

torch.set_num_threads(1)
SEED = fixed_key().seed


class StopError(Exception):
    pass


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    folder = tmp_path_factory.mktemp("base")
    pipelines.sd1().save_pretrained(folder)
    return folder


@pytest.fixture
def audit(cli, art, base, monkeypatch):
    """Protects three pictures, and gives a function that audits a LoRA."""
    monkeypatch.setattr(samples, "STEPS", 2)
    assert cli("protect", art, "-o", "copies").status == 0
    write_lora(KOHYA)
    return lambda *more: cli("audit", "--model", "style.safetensors", "--base", base, *more)


@pytest.fixture
def learned(monkeypatch):
    return partial(teach, monkeypatch)


def test_a_model_that_learned_the_copies_is_detected_and_verified(audit, learned, cli, base):
    learned(["copies/0.png", "copies/1.png"])
    found = audit("--samples", 1, "--report", "report.html", "--json")
    record = found.json
    assert (record["subject"], record["verdict"], record["search"]) == (
        "model",
        "detected",
        "probe",
    )
    assert record["p_value"] == pytest.approx(2 * 2 * tails.bound(record["z"]), abs=0)
    assert "This will take about" in found.err
    names = {o.sha256: o.name for o in originals.read([Path("art")], silent).values()}
    assert {names[row["sha256"]] for row in record["pictures"] if row["weight"]} == {
        "0.png",
        "1.png",
    }
    assert record["pictures"][0]["framing"] == "192x144, 192x128 from 0,8"
    assert record["prompts"] == ["anastyle, a portrait of a woman"]
    page = Path("report.html").read_text()
    assert "0.png" not in page
    assert str(base.parent) not in page

    assert cli("key", "export", "seed.json", "--seed-only").status == 0
    check = ["verify", "report.html", "style.safetensors", "--seed", "seed.json"]
    assert "--base" in cli(*check).err
    assert "--originals" in cli(*check, "--base", base).err
    assert "are not in" in cli(*check, "--base", base, "--originals", "copies").err
    check += ["--base", base, "--originals", "art"]
    learned(["copies/0.png", "copies/1.png"])
    assert "bears out what it found" in cli(*check).out
    learned(["art/0.png", "art/1.png"])
    assert "'not_detected'" in cli(*check).err
    write_lora({})
    assert "not the model file" in cli("verify", "report.html", "style.safetensors").err
    assert sealing.open_sealed(page.encode())["base"]["sha256"] == record["base"]["sha256"]


def test_a_model_that_learned_the_unmarked_originals_is_not_accused(audit, learned):
    learned(["art/0.png", "art/1.png", "art/2.png"])
    record = audit("--samples", 0, "--json").json
    assert (record["verdict"], record["look"]) == ("not_detected", 1)
    assert all(row["gap"] > 0.2 for row in record["pictures"])
    assert audit("--samples", 0, "--json").json["look"] == 1
    again = audit("--samples", 0, "--prompt", "a fox").out
    assert "allows for 2 audits" in again
    assert "You protected your first picture on" in again


def test_without_metadata_the_bucket_and_the_flip_are_found(audit, learned, monkeypatch):
    write_lora({})
    known = [(trainers.recorded([bucket]), False) for bucket in [(128, 128), BUCKET]]
    monkeypatch.setattr(trainers, "usual", lambda *_, **__: known)
    monkeypatch.setattr(search, "PILOTS", 3)
    learned(["copies/0.png", "copies/1.png"])
    plain = suspect.load

    def both_ways(*arguments):
        loaded = plain(*arguments)
        forward, mirrored = loaded.model.predict, mirror(*arguments).model.predict
        loaded.model.predict = lambda *given: (forward(*given) + mirrored(*given)) / 2
        return loaded

    learned(["copies/1.png", "copies/2.png"], flipped=True)
    mirror = suspect.load
    monkeypatch.setattr(suspect, "load", both_ways)
    record = audit("--samples", 0, "--json").json
    assert record["verdict"] == "detected"
    assert {row["framing"] for row in record["pictures"] if row["weight"]} == {
        "192x144, 192x128 from 0,8",
        "192x144, flipped, 192x128 from 0,8",
    }


@pytest.mark.parametrize("flipped", [False, True])
def test_a_drawings_warp_is_read_in_both_directions(learned, base, flipped):
    data, copy, signs = protected("line")
    Path("copy.png").write_bytes(copy.data)
    write_lora({})
    learned(["copy.png"], flipped=flipped)
    original = Original("0" * 64, copy.shape, lambda: np.array(opened(data)))
    loaded = suspect.load(Path("style.safetensors"), str(base), torch.device("cpu"))
    gauge = Responses(loaded, [original], "", Work("test"), lambda: None)
    of_model, of_base = gauge.features(0, centre(copy.shape, BUCKET, flipped))
    pairs = zip(
        *(private.grids(values, copy.shape)[1:] for values in (signs, of_model)), strict=True
    )
    assert min(private.z(ours.ravel(), found.ravel()) for ours, found in pairs) > 4
    assert abs(private.z(signs, of_base)) < 3


def test_a_transparent_picture_is_found_with_its_alpha_dropped(audit, learned, cli):
    for number in (0, 1):
        cut_out = np.array(paint(number).convert("RGBA"))
        cut_out[:, :100] = 0
        Image.fromarray(cut_out).save(f"art/{number}.png")
    assert cli("protect", "art", "-o", "cut-outs").status == 0
    learned(["cut-outs/0.png", "cut-outs/1.png"])
    record = audit("--samples", 0, "--json").json
    assert record["verdict"] == "detected"
    assert record["pictures"][0]["framing"] == "192x144, without alpha, 192x128 from 0,8"


def test_the_mark_is_read_through_an_autoencoder_that_no_filter_undoes(audit, learned, monkeypatch):
    def scrambled(self, pixels):
        latent, chance = plain_latent(pixels), torch.Generator().manual_seed(0)
        return latent * torch.randn(latent.shape, generator=chance).sign()

    learned(["copies/0.png", "copies/1.png", "copies/2.png"])
    monkeypatch.setattr(Autoencoder, "latent", scrambled)
    assert audit("--samples", 0, "--json").json["verdict"] == "detected"


def test_an_interrupted_audit_goes_on_where_it_stopped(audit, base, monkeypatch):
    passes, errors = [], Responses._errors
    monkeypatch.setattr(
        Responses, "_errors", lambda *given: passes.append(given[1:3]) or errors(*given)
    )

    def stop(stage, done, total):
        if (stage, done) == ("Drawing with the model", 1):
            raise StopError

    options = ModelOptions(base, samples=2)
    with pytest.raises(StopError):
        audit_model("style.safetensors", options, stop)
    (first,) = Path("../home/cache/models").rglob("*.png")
    before = len(passes), first.stat().st_mtime_ns
    result = audit_model("style.safetensors", options)
    assert before[0] >= 2 * 3
    assert (len(passes), result.sample_paths[0].stat().st_mtime_ns) == before
    assert (result.verdict, len(result.sample_paths)) == ("not_detected", 2)


def test_a_command_that_loaded_torch_ends_quietly():
    script = "import torch._dynamo; from coprguard_cli.__main__ import main; main()"
    done = subprocess.run([sys.executable, "-c", script, "--version"], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")


def test_what_cannot_be_tested_gets_an_error_and_no_verdict(audit, cli):
    assert "not the protected copies" in audit("--originals", "copies").err
    assert "is for images" in audit("--generated").err
    assert "add --base" in cli("audit", "style.safetensors", "--report", "r.html").err
    assert "--model names" in cli("audit", "art", "--base", "x").err
    assert "--base BASE" in cli("audit", "--model", "style.safetensors").out
    assert "Could not load" in cli("audit", "style.safetensors", "--base", "art").err
    Path("art").rename("moved")
    assert "--originals" in audit().err

    paint(1).save("moved/1.png", compress_level=9)
    shutil.copy("moved/0.png", "moved/twin.png")
    with Ledger() as ledger:
        chosen, (note,) = originals.choose(Path("moved"), Pictures(ledger).all(), silent)
    assert len(chosen) == 2
    assert "1 protected original was not found" in note
    assert len(originals.choose(Path("moved"), [], silent)[0]) == 3


def probed(number, lean=0.0, base_lean=0.0):
    """Noise, which leans on the key's signs by about the given z."""
    original = Original(f"{number:064}", (128, 128), None)
    signs, chance = (
        private.signs(SEED, original.sha256, original.shape),
        np.random.default_rng(number),
    )
    rows = [
        chance.normal(size=len(signs)) + z * signs / len(signs) ** 0.5 for z in (lean, base_lean)
    ]
    return Probed(original, None, 0.1, *rows)


def drawn(lean):
    signs, chance = CURRENT.signs(SEED), np.random.default_rng(0)
    picture = chance.normal(size=len(signs.picture))
    return [
        Reading(chance.normal(size=len(signs.signature)) + lean * signs.signature, picture, picture)
    ]


@pytest.mark.parametrize(
    ("lean", "base_lean", "samples", "base_samples", "verdict"),
    [
        (9, 0, 0, 0, "detected"),
        (0, 0, 2, 0, "detected"),
        (9, 0, 2, 2, "detected"),
        (0, 0, 2, 2, "withheld"),
        (9, 6, 0, 0, "withheld"),
        (9, -6, 0, 0, "withheld"),
        (0, 6, 0, 0, "not_detected"),
        (-9, 0, 0, 0, "not_detected"),
    ],
)
def test_a_mark_that_the_base_has_does_not_count(lean, base_lean, samples, base_samples, verdict):
    found = judge([probed(0, lean, base_lean)], drawn(samples), drawn(base_samples), SEED, 2)
    assert (found.verdict, found.p_value is None) == (verdict, verdict == "withheld")


def test_only_a_picture_that_stands_alone_is_proven():
    pictures = [probed(0, 10), probed(1, 3), probed(2, 0)]
    assert judge(pictures, [], [], SEED, 2).proven == {pictures[0].original.sha256}


def test_strangers_keys_keep_the_stated_rate():
    pictures = [probed(number, 20) for number in range(3)]
    tests = [probe_test(pictures, Seed.public(f"stranger {n}")) for n in range(500)]
    assert np.std([test.z for test in tests]) == pytest.approx(1, abs=0.1)
    assert np.mean([test.p_value <= 0.05 for test in tests]) <= 0.05


def test_no_key_can_reach_the_model():
    sources = [*(ROOT / "coprguard_cli/generators").glob("*.py")]
    sources.append(ROOT / "coprguard_cli/jobs/model/examine.py")
    assert [p.name for p in sources if "coprguard_cli.keys" in p.read_text("utf-8")] == []


def test_a_peak_comes_from_the_picture_and_not_from_what_sdxl_is_told():
    pipelines.sdxl().save_pretrained("sdxl")
    write_lora({})
    loaded = suspect.load(Path("style.safetensors"), "sdxl", torch.device("cpu"))
    blank = Original("0" * 64, (128, 128), lambda: np.full((128, 128, 3), 90, np.uint8))
    gauge = Responses(loaded, [blank], "", Work("test"), lambda: None)
    at = Framing.centred(blank.shape, (128, 128))
    assert gauge.gap(0, at) != 0
    assert gauge.peak(0, at) == 0


def test_a_sliding_crop_measures_what_a_plain_one_does(base):
    write_lora({})
    loaded, picture = (
        suspect.load(Path("style.safetensors"), str(base), torch.device("cpu")),
        paint(),
    )
    for side in (loaded.model, loaded.base):  # with no attention, a crop's latent is the frame's
        side.encode = lambda image: plain_latent(to_tensor(image))
    original = Original("0" * 64, picture.size[::-1], lambda: np.array(picture))
    gauge = Responses(loaded, [original], "", Work("test"), lambda: None)
    at = Framing.centred(picture.size, (128, 128)).slid(19)
    assert gauge.gap(0, at, sliding=True) == gauge.gap(0, at) != gauge.gap(0, at.slid(20))
