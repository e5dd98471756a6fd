import errno
import os
from pathlib import Path

import pytest

from coprguard_cli import outputs, storage
from coprguard_cli.commands.options import Output
from coprguard_cli.errors import CoprGuardError
from tests.helpers import ROOT, snapshot

TOO_LONG = pytest.param(
    "x" * 300 + ".csv",
    marks=pytest.mark.skipif(os.name == "nt", reason="under Wine it fails only when it is written"),
    id="too long",
)

ROWS = b"\xef\xbb\xbfpath,status,score,p_value\r\n"


def save(data, name="rows.csv"):
    output = Output(Path(name), "--csv", outputs.CSV)
    output.save(data)
    return output


def test_a_name_that_is_used_again_keeps_every_earlier_file(capsys):
    Path("rows.csv").touch()
    for row in (b"1", b"2", b"2", b"3"):
        assert not save(ROWS + row).failed
    assert Path("rows.csv").read_bytes() == ROWS + b"3"
    assert sorted(path.read_bytes()[-1:] for path in Path().iterdir()) == [b"1", b"2", b"3"]
    assert capsys.readouterr().err.count("The earlier rows.csv is now rows-20") == 2


def test_the_private_sheet_never_takes_a_signed_reports_name(cli, art):
    Path("report.html").write_bytes((ROOT / "tests/golden/report.html").read_bytes())
    before = snapshot(".")
    result = cli("protect", art, "--report", "report.html")
    assert (result.status, snapshot(".")) == (1, before)
    assert "choose another name" in result.err
    outputs.check(Path("report.html"), "--report", outputs.REPORT)


def test_the_sheet_can_be_made_again(cli, art):
    for _ in range(2):
        assert cli("protect", art / "0.png", "--report", "sheet.html").status == 0


@pytest.mark.parametrize("name", ["accounts.csv", "accounts.csv/rows.csv", TOO_LONG])
def test_a_name_that_cannot_be_used_is_refused_before_the_work(name):
    Path("accounts.csv").write_text("date,amount\n")
    with pytest.raises(CoprGuardError, match=Path(name).name):
        Output(Path(name), "--csv", outputs.CSV)
    assert os.listdir() == ["accounts.csv"]


def test_a_file_that_is_open_elsewhere_costs_no_result(monkeypatch, capsys):
    save(ROWS)
    rename = Path.rename

    def as_on_windows(path, target):
        if path.name == "rows.csv":
            raise PermissionError(errno.EACCES, "Access is denied")
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", as_on_windows)
    output = save(ROWS + b"new")
    assert (output.failed, output.path.read_bytes()) == (True, ROWS + b"new")
    assert Path("rows.csv").read_bytes() == ROWS
    assert "rows.csv is open in another program" in capsys.readouterr().err


def test_a_full_disk_names_the_users_file_and_moves_nothing(monkeypatch, capsys):
    save(ROWS)
    output, before = Output(Path("rows.csv"), "--csv", outputs.CSV), snapshot(".")

    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    output.save(ROWS + b"new")
    assert (output.failed, output.path, snapshot(".")) == (True, None, before)
    assert "rows.csv: the disk is full" in capsys.readouterr().err
    with pytest.raises(OSError, match=r"other\.json"):
        storage.write_atomically(Path("other.json"), b"")


def test_the_stores_python_keeps_keys_where_uninstalling_leaves_them(monkeypatch, tmp_path):
    monkeypatch.delenv("COPRGUARD_HOME")
    monkeypatch.setattr(Path, "home", lambda: tmp_path)
    monkeypatch.setattr("platformdirs.user_data_path", lambda *_, **__: tmp_path / "AppData")
    monkeypatch.setattr("sys.platform", "win32")
    monkeypatch.setattr("sys.base_prefix", r"C:\Program Files\WindowsApps\Python")
    assert storage.home() == tmp_path / ".coprguard"
    (tmp_path / "AppData").mkdir()
    assert storage.home() == tmp_path / "AppData"
