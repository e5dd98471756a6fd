import errno
import os
import shutil
import signal
import subprocess
import threading
import time
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import coprguard_cli
from coprguard_cli import storage, workers
from coprguard_cli.images import find
from coprguard_cli.jobs import marking
from coprguard_cli.jobs.protect.destinations import Plan
from coprguard_cli.keys import keyring
from coprguard_cli.ledger import database
from coprguard_cli.mark import render
from tests.helpers import COMMAND, encoded, folder_of, paint, snapshot

POSIX = pytest.mark.skipif(os.name == "nt", reason="needs links, or names that are not text")
LINK = pytest.param("link", marks=POSIX)


def statuses(outcome):
    return {name: file["status"] for name, file in outcome.files.items()}


def test_the_first_run_makes_a_key_and_says_what_matters(cli, home):
    folder_of("art", [0])
    result = cli("protect", "art")
    assert result.status == 0
    assert str(home / "keys" / "default.json") in result.err
    assert "Back it up" in result.err
    assert "does not prevent it" in result.out
    assert cli("protect", "art").err == ""


def test_the_python_api_protects_and_audits(art):
    result = coprguard_cli.protect(art, coprguard_cli.ProtectOptions(output="out"))
    assert [file.output for file in result.files] == [Path.cwd() / f"out/{n}.png" for n in range(3)]
    assert coprguard_cli.audit("out").verdict == "detected"


def test_a_rerun_changes_nothing_and_an_edit_is_protected_again(cli, art):
    originals = snapshot(art)
    cli("protect", art)
    outputs = snapshot("art-protected")
    (art / "0.png").touch()
    assert set(statuses(cli("protect", art, "--json")).values()) == {"unchanged"}
    assert snapshot("art-protected") == outputs
    assert [data for data, _ in snapshot(art).values()] == [d for d, _ in originals.values()]

    paint(9).save(art / "1.png")
    Path("art-protected/2.png").unlink()
    again = statuses(cli("protect", art, "--json"))
    assert again == {"0.png": "unchanged", "1.png": "protected", "2.png": "protected"}


def test_another_strength_replaces_our_own_copy(cli, art):
    cli("protect", art)
    assert set(statuses(cli("protect", art, "--strength", "strong", "--json")).values()) == {
        "protected"
    }


def test_a_lost_ledger_does_not_block_a_rerun(cli, art):
    cli("protect", art)
    database.path().unlink()
    assert set(statuses(cli("protect", art, "--json")).values()) == {"unchanged"}


def test_a_marked_picture_is_not_marked_twice(cli, art):
    cli("protect", art)
    assert (
        statuses(cli("protect", "art-protected", "-o", "again", "--json"))["0.png"] == "unchanged"
    )
    assert Path("again/0.png").read_bytes() == Path("art-protected/0.png").read_bytes()


def test_a_copy_whose_mark_does_not_read_back_is_not_written(cli, art, monkeypatch):
    monkeypatch.setattr(render, "apply", lambda *arguments: 99.0)
    result = cli("protect", art)
    assert (result.status, Path("art-protected").exists()) == (1, False)
    assert "NOT PROTECTED: 3 pictures" in result.out


@pytest.mark.parametrize("output", ["art", "art/../art", LINK])
def test_the_input_is_refused_as_the_output(output, cli, art):
    Path("link").symlink_to(art)
    before = snapshot(art)
    assert cli("protect", art, "-o", output, "--force").status == 2
    assert snapshot(art) == before


@pytest.mark.parametrize(
    "arguments",
    [
        ["art/0.png", "-o", "art"],
        ["art", "-o", "."],  # art/art/0.png would land on art/0.png
        ["art", "-o", "art/art"],  # a folder of originals
        pytest.param(["art", "-o", "linked"], marks=POSIX),  # linked/art leads back into the input
    ],
)
def test_originals_are_safe_even_from_force(arguments, cli, art):
    folder_of("art/art", [0])
    Path("linked").mkdir()
    Path("linked/art").symlink_to(art)
    before = snapshot(art)
    assert cli("protect", *arguments, "--force").status == 1
    assert before.items() <= snapshot(art).items()


def test_an_original_known_from_another_run_is_safe_from_force(cli, art):
    cli("protect", art)
    before = snapshot(art)
    assert cli("protect", folder_of("other", [0]), "-o", art, "--force").status == 1
    assert snapshot(art) == before


@pytest.mark.parametrize("output", ["art", LINK])
@pytest.mark.parametrize("number", [0, 9])
def test_an_edited_or_new_original_is_safe_from_force(output, number, cli, key):
    cli("protect", folder_of("art", [0]))
    Path("link").symlink_to("art")
    paint(8).save(f"art/{number}.png")
    before = snapshot("art")
    for force in ([], ["--force"]):
        result = cli("protect", folder_of("other", [number]), "-o", output, "--json", *force)
        assert "choose another -o" in result.files[f"{number}.png"]["reason"]
    assert snapshot("art") == before


def test_a_repainted_copy_is_marked_and_gets_the_opt_out(cli, key):
    cli("protect", folder_of("art", [0], (512, 384)))
    copy = Image.open("art-protected/0.png")
    copy.paste(paint(5, (358, 384)))
    Image.fromarray(np.array(copy)).save("repainted.png")
    assert statuses(cli("protect", "repainted.png", "--json")) == {"repainted.png": "protected"}
    assert b"DMI-PROHIBITED" in Path("protected/repainted.png").read_bytes()


@pytest.mark.parametrize("error", [RecursionError, MemoryError, cv2.error, StopIteration])
def test_one_file_never_ends_the_batch(error, cli, art, monkeypatch):
    bad, mark = (art / "0.png").read_bytes(), marking.mark

    def failing(data, *rest):
        if data == bad:
            raise error()
        return mark(data, *rest)

    monkeypatch.setattr(marking, "mark", failing)
    result = cli("protect", art / "0.png", art / "1.png", "--json")
    assert list(statuses(result).values()) == ["failed", "protected"]
    assert result.files["0.png"]["reason"]


def test_two_runs_may_share_an_output(art, monkeypatch):
    mark = marking.mark

    def while_another_run_finishes(*arguments):
        monkeypatch.setattr(marking, "mark", mark)
        coprguard_cli.protect(art / "0.png")
        return mark(*arguments)

    monkeypatch.setattr(marking, "mark", while_another_run_finishes)
    assert [file.status for file in coprguard_cli.protect(art / "0.png").files] == ["unchanged"]


def test_an_output_inside_the_input_is_not_walked(cli, art):
    for _ in range(2):
        assert len(cli("protect", art, "-o", art / "out", "--json").files) == 3


@POSIX
def test_links_that_loop_or_dangle_end(cli, art):
    (art / "loop").symlink_to(art)
    (art / "gone.png").symlink_to("nowhere")
    (art / "self.png").symlink_to("self.png")
    os.mkfifo(art / "pipe.png")
    found = statuses(cli("protect", art, "--json"))
    assert list(found.values()) == ["protected"] * 3 + ["failed", "skipped", "failed"]


def test_other_files_are_replaced_only_with_force(cli, art):
    cli("protect", folder_of("other", [1]), "-o", "out")
    Path("out/0.png").write_bytes(b"not ours")
    before = snapshot("out")
    result = cli("protect", art, "-o", "out", "--json")
    assert list(statuses(result).values()) == ["failed", "failed", "protected"]
    assert "--force" in result.files["0.png"]["reason"]
    assert before.items() <= snapshot("out").items()
    assert cli("protect", art, "-o", "out", "--force").status == 0
    assert Path("out/0.png").read_bytes() != b"not ours"
    kept = [data for data, _ in snapshot(storage.home() / "replaced").values()]
    assert sorted(kept) == sorted(data for path, (data, _) in before.items() if path.stem != "2")


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["a", "A", "a-2", "é", "e\u0301", "[b]", "x.y"]),
            st.sampled_from([".png", ".PNG", ".jpg", ".jpeg", ".txt"]),
        ),
        min_size=1,
        unique=True,
    ),
    st.sampled_from([None, "jpeg", "png"]),
)
def test_no_two_inputs_share_an_output(names, kind):
    shutil.rmtree("names", ignore_errors=True)
    Path("names").mkdir()
    for stem, suffix in names:
        Path("names", stem + suffix).touch()
    tasks = Plan(find.as_paths("names"), None, kind).tasks
    folded = {task.target.name.lower().replace("e\u0301", "é") for task in tasks}
    assert len(folded) == len(tasks) == len(list(Path("names").iterdir()))


@POSIX
def test_names_are_printed_as_text(cli, art):
    for name in ["[bold]x.png", "wip[/old]x.png", "\x1b[2Jclear.png", os.fsdecode(b"\xff.png")]:
        (art / name).parent.mkdir(exist_ok=True)
        (art / name).write_bytes(encoded(paint(0, (48, 48))))
    (art / os.fsdecode(b"caf\xe9.png")).write_bytes(encoded(paint(5)))
    for command in ("protect", "audit"):
        out = cli(command, art).out
        assert all(name in out for name in ["[bold]x.png", "wip[/old]x.png", r"\x1b[2Jclear.png"])
        assert "\x1b" not in out
    assert len(list(Path("art-protected").iterdir())) == 4


def test_a_dry_run_writes_nothing(cli, home):
    folder_of("art", [0])
    assert f"0.png -> art-protected{os.sep}0.png" in cli("protect", "art", "--dry-run").out
    assert not home.exists()
    assert not Path("art-protected").exists()


def test_a_full_disk_leaves_no_partial_file_and_the_next_run_carries_on(cli, art, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        assert "art-protected: the disk is full" in cli("protect", art).out
    assert list(Path("art-protected").iterdir()) == []
    Path("art-protected", storage.PARTIAL_PREFIX + "killed").write_bytes(b"half")
    assert cli("protect", art).status == 0
    assert sorted(p.name for p in Path("art-protected").iterdir()) == ["0.png", "1.png", "2.png"]


@pytest.mark.parametrize("stop", [getattr(signal, "SIGKILL", signal.SIGTERM), signal.SIGINT])
def test_a_stopped_run_is_carried_on(stop, cli, key):
    folder_of("art", range(12))
    script = f"""
import itertools, os
from coprguard_cli.__main__ import main
from coprguard_cli.jobs import marking

def mark(*arguments, count=itertools.count(), real=marking.mark):
    if next(count) == 2:
        os.kill(os.getpid(), {stop.value})
    return real(*arguments)

marking.mark = mark
main()
"""
    command = [COMMAND[0], "-c", script, "protect", "art", "--jobs", "1"]
    assert b"Traceback" not in subprocess.run(command, capture_output=True).stderr
    assert set(statuses(cli("protect", "art", "--json")).values()) == {"protected", "unchanged"}
    assert cli("audit", "art-protected", "--json").json["detection_ratio"] == 1


def test_first_runs_at_once_make_one_key():
    start = threading.Barrier(8)

    def first_run(_):
        start.wait()
        return keyring.ensure_first(), keyring.select(None)[0].fingerprint

    made, fingerprints = zip(*workers.in_order(first_run, range(8), 8), strict=True)
    assert (sum(made), len(set(fingerprints))) == (1, 1)


def test_large_pictures_are_never_decoded_together():
    budget, held, seen = workers.PixelBudget(), [], []

    def job(pixels):
        with budget.holding(pixels):
            held.append(pixels)
            time.sleep(0.01)
            seen.append(len(held))
            held.pop()

    list(workers.in_order(job, [workers.PIXELS_AT_ONCE * 2 // 3] * 6, 6))
    assert seen == [1] * 6
