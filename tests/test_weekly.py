"""Running protect again and again on a folder that changes."""

import os
import re
import shlex
import shutil
from pathlib import Path

import pytest
from PIL import Image, ImageDraw

from coprguard_cli import storage
from coprguard_cli.errors import UnsuitableError
from coprguard_cli.jobs import marking
from coprguard_cli.jobs.protect import ProtectOptions, protect
from coprguard_cli.ledger import database, references
from coprguard_cli.ledger.database import Ledger
from coprguard_cli.ledger.pictures import Pictures
from tests import authority as loopback
from tests.helpers import ROOT, folder_of, paint, snapshot

GOLDEN = ROOT / "tests/golden"
authority = loopback.authority


@pytest.fixture
def done(key):
    """The folder 'art', protected last week."""
    protect(folder_of("art", [0, 1]))
    return snapshot("art-protected")


def run(folder="art", **options):
    return {file.path: file for file in protect(folder, ProtectOptions(**options)).files}


def changes(folder="art", **options):
    """What happened to each picture that did not simply stay."""
    files = run(folder, **options).items()
    return {name: f.change or f.status for name, f in files if f.status != "unchanged"}


def retouch(path):
    image = Image.open(path).convert("RGB")
    ImageDraw.Draw(image).line((20, 30, 70, 50), "black", 4)
    image.save(path)


def test_the_summary_names_what_is_new_and_only_that(cli, done):
    folder_of("art", [2])
    retouch("art/1.png")
    out = cli("protect", "art").out
    assert "New, to upload:\n  art-protected/2.png\n" in out.replace(os.sep, "/")
    assert "to upload again:\n  art-protected/1.png\n" in out.replace(os.sep, "/")
    assert "the mark can show" in out
    assert "0.png" not in out
    again = cli("protect", "art").out
    assert again.startswith("Nothing new.")
    assert ".png" not in again
    assert "the date of 4 pictures" in again


def test_an_old_problem_is_counted_and_a_new_one_explained(cli, done):
    for number in range(5):
        Path(f"art/empty{number}.png").touch()
    assert cli("protect", "art").out.count("the file is empty") == 5
    Path("art/late.png").touch()
    result = cli("protect", "art")
    assert (result.status, result.out.count("the file is empty")) == (1, 1)
    assert "Still not protected: 5 pictures" in result.out
    assert "empty4" not in result.out
    assert cli("protect", "art", "--all").out.count("the file is empty") == 6


def test_each_picture_keeps_its_strength(done):
    run("art/0.png", strength="subtle", output="art-protected")
    assert changes() == {}
    retouch("art/0.png")
    Path("art-protected/1.png").unlink()
    found = {name: (file.change, file.strength) for name, file in run().items()}
    assert found == {"0.png": ("updated", "subtle"), "1.png": ("remade", "standard")}


@pytest.mark.parametrize("advice", ["--strength strong", "--format jpeg"])
def test_advice_for_one_picture_rescues_it_and_redoes_no_other(advice, cli, done, monkeypatch):
    hard, mark = (folder_of("art", [2]) / "2.png").read_bytes(), marking.mark

    def refusing(data, key, recipe, networks):
        if data == hard and advice.split()[1] not in (recipe.strength, recipe.format):
            raise UnsuitableError(f"too flat; try {advice}")
        return mark(data, key, recipe, networks)

    monkeypatch.setattr(marking, "mark", refusing)
    options = re.search("2.png: too flat; try (.*)", cli("protect", "art").out)[1].split()
    assert "Protected 1 picture" in cli("protect", "art", *options).out
    assert changes() == {}
    assert done.items() < snapshot("art-protected").items()
    assert len(os.listdir("art-protected")) == 3


def test_a_copy_follows_its_renamed_original(cli, done):
    Path("art/sold").mkdir()
    Path("art/0.png").rename("art/sold/dragon.png")
    assert "Would rename 1 copy" in cli("protect", "art", "--dry-run").out
    assert snapshot("art-protected") == done
    out = cli("protect", "art").out
    assert "art-protected/0.png -> art-protected/sold/dragon.png" in out.replace(os.sep, "/")
    copies = snapshot("art-protected")
    assert copies[Path("art-protected/sold/dragon.png")][0] == done[Path("art-protected/0.png")][0]
    assert (len(copies), changes()) == (2, {})


def test_a_copy_without_an_original_is_named_and_kept(cli, done):
    Path("art/0.png").unlink()
    assert f"no longer want:\n  art-protected{os.sep}0.png" in cli("protect", "art").out
    assert "Still no original for 1 copy" in cli("protect", "art").out
    assert snapshot("art-protected") == done


def test_a_copy_is_kept_when_another_picture_takes_its_originals_name(done):
    paint(7).save("art/0.png")
    assert run()["0.png"].set_aside.read_bytes() == done[Path("art-protected/0.png")][0]


def test_other_folders_copies_and_formats_are_no_orphans(done):
    run(format="jpeg")
    run(folder_of("other", [2]), output="art-protected")
    assert protect("art").orphans == []


def test_a_moved_folder_is_recognised_by_content(done):
    protect(folder_of("art", [2, 3]))
    Path("moved").mkdir()
    for name in ("art", "art-protected"):
        Path(name).rename(f"moved/{name}")
    retouch("moved/art/1.png")
    Path("moved/art/2.png").unlink()
    Path("moved/art/3.png").rename("moved/art/three.png")
    result = protect("moved/art")
    assert [(file.status, file.change) for file in result.files] == [
        ("unchanged", None),
        ("protected", "updated"),
        ("unchanged", None),
    ]
    assert [orphan.path.name for orphan in result.orphans] == ["2.png"]


def test_a_second_computer_needs_only_the_key(done):
    database.path().unlink()
    retouch("art/1.png")
    assert changes() == {"1.png": "updated"}


def test_a_copy_whose_bytes_differ_on_another_computer_stays(done):
    Image.open("art-protected/0.png").save("art-protected/0.png", compress_level=0)
    there = snapshot("art-protected")
    assert changes() == {}
    database.path().unlink()
    assert (changes(), snapshot("art-protected")) == ({}, there)
    database.path().unlink()
    assert changes("art/0.png", output="art-protected", strength="strong") == {"0.png": "updated"}


def test_a_stranger_with_the_same_name_is_not_taken_for_an_edit(done):
    shutil.rmtree("art")
    Path("other").mkdir()
    paint(7).save("other/0.png")
    assert changes("other", output="art-protected") == {"0.png": "failed"}
    assert snapshot("art-protected") == done


def test_a_copy_that_the_user_changed_is_replaced_only_with_force(done):
    retouch("art-protected/0.png")
    altered = Path("art-protected/0.png").read_bytes()
    assert "--force" in run()["0.png"].reason
    assert run(force=True)["0.png"].set_aside.read_bytes() == altered


def test_copies_inside_the_originals_folder_are_no_input(done):
    run("art/0.png")
    run("art/1.png", output="art/web")
    stands_for = {name: file.stands_for for name, file in run().items() if not file.output}
    assert stands_for == {"protected/0.png": "own copy", "web/1.png": "own copy"}
    assert snapshot("art-protected") == done


def test_a_working_file_beside_its_export_is_no_problem(cli, done):
    for name in ("0.psd", "1.clip"):
        Path("art", name).write_bytes(b"layers")
    result = cli("protect", "art")
    assert (result.status, "ot protected" in result.out) == (0, False)
    assert "2 working files" in result.out
    assert snapshot("art-protected") == done


def test_a_new_key_marks_new_pictures_and_leaves_the_published_ones(cli, done, key):
    second = cli("key", "new", "second", "--json").json["fingerprint"]
    folder_of("art", [2])
    assert [file.key for file in run().values()] == [key.fingerprint] * 2 + [second]
    assert "2 copies with another of your keys" in cli("protect", "art").out
    assert changes(remark=True) == {"0.png": "remade", "1.png": "remade"}


def test_the_reminder_to_back_up_ends_when_it_is_followed(cli, done):
    for name in ("second", "third"):
        advice = re.search("Run: coprguard (key export .*)", cli("protect", "art").out)[1]
        assert cli(*shlex.split(advice)).status == 0
        assert "key export" not in cli("protect", "art").out
        cli("key", "new", name)


def test_the_reminder_to_stamp_ends_when_it_is_followed(cli, done, authority, monkeypatch):
    monkeypatch.setenv("COPRGUARD_TRUST", str(authority.root))
    cli("key", "export", "backup.json")
    advice = re.search("run: coprguard (stamp.*)", cli("protect", "art").out)[1]
    assert cli(*shlex.split(advice)).status == 0
    out = cli("protect", "art").out
    assert ("timestamp" in out, "backup" in out) == (False, True)


@pytest.fixture
def from_version_1(home):
    """A folder that release 1.0.0 protected on another computer."""
    shutil.copytree(GOLDEN / "home/keys", home / "keys")
    Path("art").mkdir()
    shutil.copyfile(GOLDEN / "weekly/original.png", "art/a.png")
    Path("art-protected").mkdir()
    shutil.copyfile(GOLDEN / "weekly/copy.png", "art-protected/a.png")
    return snapshot("art-protected")


@pytest.mark.parametrize("with_ledger", [True, False])
def test_a_version_1_copy_stays_until_it_is_asked_for_again(with_ledger, cli, from_version_1):
    if with_ledger:
        shutil.copyfile(GOLDEN / "weekly/ledger.sqlite", database.path())
    state = snapshot(storage.home())
    assert "1 copy with the older mark" in cli("protect", "art", "--dry-run").out
    assert snapshot(storage.home()) == state
    assert "--remark" in cli("protect", "art").out
    assert snapshot("art-protected") == from_version_1
    with Ledger() as ledger:
        assert references.has(ledger, Pictures(ledger).all()[0].original_sha256)

    assert changes(remark=True) == {"a.png": "remade"}
    assert "older mark" not in cli("protect", "art").out
    with Ledger() as ledger:
        assert {record.mark_version for record in Pictures(ledger).all()} == {1, 2}


def test_a_version_1_copy_does_not_pass_for_an_edit_of_its_original(from_version_1):
    retouch("art/a.png")
    os.utime("art/a.png", (0, 0))
    assert changes() == {"a.png": "updated"}


def test_a_folder_of_small_copies_gets_full_size_ones_only_when_asked(cli, key):
    def longest(folder="web"):
        return {path.name: max(Image.open(path).size) for path in Path(folder).iterdir()}

    art = folder_of("art", [0, 1], (300, 240))
    for size in (["--max-size", 200], ["--full-size"], ["--max-size", 200]):
        cli("protect", art, "-o", "web", *size)
        assert set(longest().values()) == {size[-1] if size[1:] else 300}
    for number in (1, 2):  # an edit, and a new picture
        paint(number + 10, (300, 240)).save(art / f"{number}.png")
    result = cli("protect", art, "-o", "web", "--json")
    assert (result.files["0.png"]["status"], result.json["kept_max_size"]) == ("unchanged", 200)
    assert longest() == {"0.png": 200, "1.png": 200, "2.png": 200}
    assert cli("protect", art / "0.png", "-o", "print", "--json").json["kept_max_size"] is None
    assert longest("print") == {"0.png": 300}
    assert cli("protect", art, "--full-size", "--max-size", 200).status == 2


def test_one_small_copy_does_not_shrink_the_others(done):
    paint(2, (300, 240)).save("art/2.png")
    protect("art", ProtectOptions(max_size=200, only_new=True))
    assert {file.status for file in protect("art").files} == {"unchanged"}
