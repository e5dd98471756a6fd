import shutil
import threading
from pathlib import Path

import pytest
from PIL import ImageOps

import coprguard_cli as coprguard
from tests.helpers import encoded, folder_of, opened, paint, snapshot


def test_every_public_name_loads():
    assert all(callable(getattr(coprguard, name)) for name in coprguard.__all__)


def test_bytes_get_the_same_copy_as_a_file(art):
    done = coprguard.protect_bytes((art / "0.png").read_bytes())
    assert (done.name, done.file.status, done.file.output) == ("picture.png", "protected", None)
    assert done.data == coprguard.protect(art / "0.png").files[0].output.read_bytes()


def test_a_repost_of_protected_bytes_is_found_and_named():
    options = coprguard.ProtectOptions(format="jpeg")
    done = coprguard.protect_bytes(encoded(paint()), options, name="dragon.png")
    assert (done.name, opened(done.data).format, done.new_key.exists()) == (
        "dragon.jpg",
        "JPEG",
        True,
    )
    repost = encoded(ImageOps.expand(opened(done.data), 12))
    result = coprguard.audit_bytes({"post": repost, "other.png": encoded(paint(5))})
    assert [(f.path, f.copy_of, f.marked) for f in result.copies] == [("post", "dragon.png", True)]
    assert result.training.verdict != "detected"


def test_bad_bytes_and_names_are_errors(key):
    with pytest.raises(coprguard.CoprGuardError, match=r"a\.png: "):
        coprguard.protect_bytes(encoded(paint())[:2000], name="a.png")
    with pytest.raises(coprguard.UsageError, match="plain file name"):
        coprguard.audit_bytes({"../a.png": encoded(paint())})


def test_a_cancelled_run_keeps_what_it_finished_and_leaves_no_scraps(key):
    stop = threading.Event()
    progress = coprguard.cancellable(stop, lambda stage, done, total: done and stop.set())
    with pytest.raises(coprguard.Cancelled):
        coprguard.protect(folder_of("art", range(8)), coprguard.ProtectOptions(jobs=1), progress)
    names = {path.name for path in snapshot("art-protected")}
    assert {"0.png"} <= names < {f"{number}.png" for number in range(8)}
    with pytest.raises(coprguard.Cancelled):
        coprguard.audit("art", progress=progress)


def test_keys_are_made_chosen_backed_up_and_restored(home):
    first, second = coprguard.new_key("first"), coprguard.new_key("second")
    assert second.marks
    assert coprguard.use_key("first") == first
    keys = set(coprguard.list_keys())
    assert {key.name: key.marks for key in keys} == {"first": True, "second": False}
    assert coprguard.back_up("backup.json", "correct horse") == []
    shutil.rmtree(home)
    with pytest.raises(coprguard.CoprGuardError, match="passphrase"):
        coprguard.restore("backup.json")
    assert coprguard.restore(Path("backup.json").read_bytes(), "correct horse") == []
    assert set(coprguard.list_keys()) == keys


def test_an_arbiter_recomputes_a_report_from_its_own_keys_seed(cli, key):
    cli("audit", folder_of("found", range(2)), "--report", "report.html")
    coprguard.new_key("newer")
    assert coprguard.export_seed("seed.json", "report.html")[0].fingerprint == key.fingerprint
    options = coprguard.VerifyOptions(seed="seed.json")
    assert coprguard.verify("report.html", "found", options).recomputed
