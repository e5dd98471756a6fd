"""The window's server: its guards, its limits and its launcher."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
import webbrowser
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import platformdirs
import pytest

from coprguard_cli import storage
from coprguard_cli.app import drops, phrases, server, shortcut
from coprguard_cli.app.calls import wire
from coprguard_cli.app.guard import Address
from coprguard_cli.app.tasks import Tasks
from coprguard_cli.errors import UsageError
from coprguard_cli.keys import keyring
from tests import window as served
from tests.helpers import COMMAND, ROOT, encoded, folder_of, opened, paint, snapshot

window = served.window
NEW_KEY = '{"name": "planted"}'


def test_the_page_is_served_with_nothing_allowed_from_elsewhere(window):
    reply = window.send("GET", "")
    assert (reply.status, reply.headers.get_content_type()) == (200, "text/html")
    assert "default-src 'none'; script-src 'self';" in reply.headers["Content-Security-Policy"]
    assert reply.headers["Cache-Control"] == "no-store"
    assert window.send("GET", "main.js").headers.get_content_type() == "text/javascript"
    assert window.send("GET", "../server.py").status == 404


def test_a_request_without_the_secret_is_refused(window):
    secret = window.address.secret
    for prefix in ("", "/", "/%C3%A9", f"/{secret[:-1]}", f"/{secret}x", f"/x/{secret}"):
        reply = window.send("POST", f"{prefix}/do/new_key", NEW_KEY)
        assert (reply.status, secret.encode() in reply.body) == (403, False)
    assert window.send("GET", "/").status == 403
    assert keyring.stored() == []


def test_another_host_or_origin_is_refused_even_with_the_secret(window):
    port = window.address.port
    hosts = [{"Host": host} for host in (f"other.test:{port}", "127.0.0.1", f"localhost:{port}")]
    origins = [{"Origin": o} for o in ("http://other.test", "null", f"http://127.0.0.1:{port}0")]
    for headers in hosts + origins:
        assert window.send("POST", "do/new_key", NEW_KEY, **headers).status == 403
    assert window.send("GET", "get/new_key?name=planted").status == 404
    assert keyring.stored() == []
    own = f"http://127.0.0.1:{port}"
    assert window.send("POST", "do/new_key", NEW_KEY, Origin=own).status == 200
    assert [key.name for key in keyring.stored()] == ["planted"]


def test_the_browser_is_started_with_an_address_that_works_once(cli, monkeypatch):
    replies, servers, finished = [], [], threading.Event()
    make = server.Server
    monkeypatch.setattr(server, "Server", lambda port: servers.append(make(port)) or servers[0])

    def browser(url):
        client = served.Client(servers[0])
        replies.extend([url, *(client.send("GET", urlsplit(url).path) for _ in range(2))])
        finished.set()
        servers[0].stop()

    monkeypatch.setattr(webbrowser, "open", browser)
    printed = cli("app").out
    assert finished.is_set()
    url, first, second = replies
    assert (first.status, second.status) == (303, 403)
    assert first.headers["Location"] in printed.splitlines()
    assert servers[0].address.secret not in url


@pytest.mark.parametrize("ending", ["quit"] if os.name == "nt" else ["quit", "SIGHUP"])
def test_the_command_prints_its_address_and_tidies_up_when_it_ends(ending):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*COMMAND, "app", "--no-browser"], **pipes) as process:
        try:
            url = urlsplit(next(line for line in process.stdout if "http" in line).strip())
            address = Address(url.port, url.path.strip("/"))
            client = served.Client(SimpleNamespace(address=address))
            client.drop({"a.png": b"data"})
            if ending == "quit":
                assert client.send("POST", "quit").status == 200
            else:
                process.send_signal(signal.Signals[ending])
            assert process.wait(30) == 0
            assert "Traceback" not in process.stderr.read()
        finally:
            process.kill()
    assert url.hostname == "127.0.0.1"
    assert snapshot(storage.cache()) == {}


def test_it_listens_on_the_loopback_address_alone(monkeypatch, request):
    bound, create = [], socket.create_server
    monkeypatch.setattr(socket, "create_server", lambda at: bound.append(at) or create(at))
    request.getfixturevalue("window")
    assert bound == [("127.0.0.1", 0)]


def test_a_port_in_use_is_one_sentence(window, cli):
    result = cli("app", "--no-browser", "--port", window.address.port)
    assert (result.status, "leave out --port" in result.err) == (1, True)


def test_a_drop_keeps_to_its_limits(window):
    for files, size in [(drops.MOST_FILES + 1, 1), (1, drops.MOST_BYTES + 1)]:
        reply = window.attempt("begin_drop", files=files, size=size)
        assert (reply.status, "5,000 files and 8 GB" in reply.json["error"]) == (413, True)
    drop = window.do("begin_drop", files=1, size=10)
    assert window.put(drop, "large.png", b"x" * 11).status == 413
    assert window.do("end_drop", id=drop) == []
    drop = window.do("begin_drop", files=1, size=10)
    assert [window.put(drop, name, b"x").status for name in "ab"] == [200, 413]


def test_the_stated_limits_are_the_real_ones():
    stated = f"{drops.MOST_FILES:,} files and {drops.MOST_BYTES // drops.GB} GB"
    for name in ("coprguard_cli/app/page/chooser.js", "docs/window.md"):
        assert stated in (ROOT / name).read_text("utf-8")


def test_a_drop_does_not_fill_the_disk(window, monkeypatch):
    monkeypatch.setattr(drops.shutil, "disk_usage", lambda _: SimpleNamespace(free=drops.GB))
    assert "no room" in window.attempt("begin_drop", files=1, size=drops.GB).json["error"]


def test_a_dropped_name_cannot_leave_its_folder(window, tmp_path):
    drop = window.do("begin_drop", files=20, size=20)
    for name in ("../a.png", "b/../../a.png", f"/{tmp_path}/a.png", "", "a\0.png", "b//a.png"):
        assert window.put(drop, name, b"x").status == 400
    assert snapshot(tmp_path) == {}


def test_two_dropped_files_of_one_name_both_arrive(window):
    drop = window.do("begin_drop", files=2, size=2)
    assert [window.put(drop, "a.png", data).status for data in (b"1", b"2")] == [200, 200]
    assert [root["name"] for root in window.do("end_drop", id=drop)] == ["a-2.png", "a.png"]


def test_only_the_drops_of_a_window_long_gone_are_swept():
    old, recent = (storage.cache() / "drops" / name for name in ("old", "recent"))
    for folder in (old, recent):
        folder.mkdir(parents=True)
    os.utime(old, (0, time.time() - drops.STALE_SECONDS - 1))
    drops.Drops()
    assert (old.exists(), recent.exists()) == (False, True)


def test_bad_requests_get_a_sentence(window, monkeypatch):
    replies = [
        window.send("POST", "do/protect", "[1"),
        window.attempt("protect", paths=[]),
        window.attempt("protect", paths=["."], strength="loud"),
        window.attempt("browse", folder="nowhere", kind="pictures"),
        window.attempt("browse", folder="a%00b", kind="pictures"),
        window.attempt("cancel", screen="protect", id="old"),
    ]
    assert [(reply.status, bool(reply.json["error"])) for reply in replies] == [(400, True)] * 6
    monkeypatch.setattr(server, "MOST_JSON_BYTES", 100)
    assert window.attempt("new_key", name="x" * 100).status == 413


@pytest.mark.skipif(sys.platform != "linux", reason="other systems' names are always text")
def test_a_name_that_is_not_text_can_be_chosen(window):
    Path(os.fsdecode(b"caf\xe9 100%.png")).write_bytes(encoded(paint()))
    Path("notes.txt").touch()
    (entry,) = window.do("browse", folder=wire(Path.cwd()), kind="pictures")["entries"]
    assert entry["name"] == r"caf\udce9 100%.png"
    assert opened(window.send("GET", entry["thumbnail"]).body).size == paint().size


@pytest.fixture
def desktop(tmp_path, monkeypatch):
    monkeypatch.setattr(platformdirs, "user_desktop_path", lambda: tmp_path / "Desktop")
    return tmp_path / "Desktop"


def test_the_launcher_replaces_only_itself(cli, desktop):
    assert [cli("app", "--shortcut").status for _ in range(2)] == [0, 0]
    (launcher,) = desktop.iterdir()
    assert os.access(launcher, os.X_OK)
    launcher.write_text("mine")
    assert "in the way" in cli("app", "--shortcut").err
    assert launcher.read_text() == "mine"


@pytest.mark.parametrize("system", ["win32"] if os.name == "nt" else ["darwin"])
def test_the_launcher_runs_python_from_an_awkward_folder(system, tmp_path):
    folder = tmp_path / "Jo's art & $5 (1)"
    folder.mkdir()
    python = folder / ("python.cmd" if os.name == "nt" else "python")
    windows, shell = '@echo "%COPRGUARD_HOME%" %*', '#!/bin/sh\necho "\\"$COPRGUARD_HOME\\"" "$@"'
    python.write_text(windows if os.name == "nt" else shell)
    name, text = shortcut.launcher(system, str(python), str(folder))
    Path(name).write_bytes(text.encode())
    for file in (python, Path(name)):
        file.chmod(0o755)
    said = subprocess.run([Path(name).absolute()], capture_output=True, text=True).stdout
    assert said.strip() == f'"{folder}" -P -m coprguard_cli app'


def test_a_desktop_entry_quotes_its_command():
    text = shortcut.launcher("linux", '/a b/$5 "x" 100%/python', None)[1]
    assert r'Exec="env" "/a b/\\$5 \\"x\\" 100%%/python" "-P" "-m"' in text


def test_a_drop_never_replaces_an_earlier_original_or_copy(window, key, tmp_path):
    def protect(number):
        window.do("protect", paths=window.drop({"a.png": encoded(paint(number))}))
        return window.outcome("protect")["pictures"][0]

    first, same, other = protect(0), protect(0), protect(1)
    assert [(p["name"], p["badge"]) for p in (first, same, other)] == [
        ("a.png", "New"),
        ("a.png", None),
        ("a-2.png", "New"),
    ]
    assert (drops.kept_originals() / "a.png").read_bytes() == encoded(paint(0))
    assert {path.name for path in snapshot(tmp_path / "Pictures")} == {"a.png", "a-2.png"}


def test_the_viewer_gets_the_very_pixels_and_never_a_later_edit(window, art):
    window.do("protect", paths=[wire(art / "0.png")])
    pair = window.outcome("protect")["pictures"][0]["pair"]
    sides = window.do("compare", **pair)
    for side, file in [("before", art / "0.png"), ("after", art / "protected/0.png")]:
        assert (
            opened(window.send("GET", sides[side]).body).tobytes()
            == opened(file.read_bytes()).tobytes()
        )
    paint(7).save(art / "0.png")
    assert "original has changed" in window.attempt("compare", **pair).json["error"]


def test_a_failed_job_is_a_sentence_that_names_a_screen_and_no_command(window):
    window.do("audit_images", paths=[wire(folder_of("found", [0]).absolute())])
    error = window.ended("images")["error"]
    assert "Key and backup" in error
    assert "coprguard " not in error


def test_advice_names_the_controls():
    advice = phrases.for_window("a--force.png: too flat; try --strength strong --only-new")
    assert advice == (
        "a--force.png: too flat; try the setting 'Strength: strong' with 'Only new pictures' ticked"
    )


def test_a_screen_does_one_job_at_a_time_and_quitting_cancels_it():
    def endless(task):
        while True:
            task.progress("Waiting", 0, 0)
            time.sleep(0.01)

    tasks = Tasks()
    tasks.start("protect", endless)
    with pytest.raises(UsageError, match="still at work"):
        tasks.start("protect", endless)
    tasks.stop()
    assert tasks.statuses()["protect"]["state"] == "cancelled"
