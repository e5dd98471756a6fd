import os
import shutil
import subprocess
import sys
import zipfile
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace

import pytest

from coprguard_cli.commands import main
from coprguard_cli.mark.versions import CURRENT
from tests.helpers import ROOT, folder_of, run

WINE_NOISE = "Failed to create DXGI factory.\n"
"""From onnxruntime, under a Wine that has no display."""
WATCHED = """
import sys
from coprguard_cli.commands.main import main

def watch(event, arguments):
    is_local = event == "socket.gethostname"  # the platform module asks for it on Windows
    assert is_local or not event.startswith("socket."), event

sys.addaudithook(watch)
try:
    main()
finally:
    heavy = {"torch", "diffusers", "numpy", "starlette", "uvicorn"}
    print("LOADED", *sorted(heavy & sys.modules.keys()))
"""
FAILING_IMPORT = """
import signal, sys
from coprguard_cli.__main__ import main

class Finder:
    def find_spec(self, name, *_):
        if name == {module!r}:
            try:
                {failure}
            except KeyboardInterrupt:
                raise {reported_as}

signal.signal(signal.SIGINT, signal.default_int_handler)
sys.meta_path.insert(0, Finder())
main()
"""


@pytest.mark.parametrize(
    ("arguments", "loaded"),
    [
        ("--help", "LOADED"),
        ("train diffusion --help", "LOADED"),
        ("protect art", "LOADED numpy"),
        ("audit art --report report.html", "LOADED numpy"),
        ("calibrate art", "LOADED numpy"),
        ("spectrum art", "LOADED numpy"),
    ],
)
def test_no_torch_no_network_and_no_noise(arguments, loaded, key):
    folder_of("art", range(20))
    command = [sys.executable, "-c", WATCHED, *arguments.split()]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stderr.removeprefix(WINE_NOISE)) == (0, "")
    assert result.stdout.splitlines()[-1] == loaded
    assert "\x1b" not in result.stdout


@pytest.mark.parametrize("command", ["protect", "audit", "calibrate", "spectrum"])
def test_nothing_readable_is_one_sentence(command, cli, key):
    Path("empty").mkdir()
    Path("empty/notes.txt").write_text("hello")
    result = cli(command, "empty", "--json")
    assert (result.status, result.err.count("\n")) == (1, 1)
    assert "no usable" in result.json["error"]


@pytest.mark.parametrize("command", ["audit", "calibrate"])
def test_a_missing_key_says_how_to_get_one(command, cli):
    result = cli(command, folder_of("art", [0]))
    assert (result.status, result.err.count("\n")) == (1, 1)
    assert "key import" in result.err


def test_a_missing_path_is_wrong_usage(cli, key):
    assert cli("protect", "nowhere").status == 2


def test_asking_for_cuda_without_it_fails_clearly(cli, art):
    if CURRENT.networks().device == "cuda":
        pytest.skip("CUDA works here")
    result = cli("protect", art, "--device", "cuda")
    assert result.status == 1
    assert result.err.startswith("CUDA cannot be used")


def test_a_console_without_unicode_still_prints(art):
    (art / "0.png").rename(art / "夜桜.png")
    result = run("audit", art, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert r"\u591c\u685c.png" in result.stdout


def test_doctor_passes_its_self_test(cli):
    result = cli("doctor", "--json").json
    assert result["self_test"]
    assert bool(result["cuda_problem"]) == (result["device"] == "cpu")


def test_doctor_notices_clashing_runtimes(cli, monkeypatch):
    monkeypatch.setattr(metadata, "distributions", lambda name: [SimpleNamespace(version="1")])
    assert "pip uninstall onnxruntime onnxruntime-gpu" in cli("doctor").err


def run_with_failing_import(module, failure, reported_as="KeyboardInterrupt"):
    code = FAILING_IMPORT.format(module=module, failure=failure, reported_as=reported_as)
    return subprocess.run(
        [sys.executable, "-c", code, "protect", "."], capture_output=True, text=True
    )


@pytest.mark.parametrize(
    ("module", "reported_as"), [("typer", "KeyboardInterrupt"), ("numpy", "ImportError")]
)
def test_ctrl_c_during_imports_is_quiet(module, reported_as):
    result = run_with_failing_import(module, "signal.raise_signal(signal.SIGINT)", reported_as)
    assert (result.returncode, result.stderr) == (130, "")


def test_a_missing_windows_runtime_says_what_to_install():
    result = run_with_failing_import("onnxruntime", "raise ImportError('DLL load failed')")
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "Visual C++ Redistributable" in result.stderr


def test_windows_wildcards_leave_brackets_and_dollars_alone(monkeypatch):
    monkeypatch.setenv("sale", "expanded")
    for name in ("Set [1]", "Set 1"):
        folder_of(name, [0])
    typed = ["Set [1]", "Set [1]/*.png", "$sale", "none*"]
    wanted = ["Set [1]", os.path.join("Set [1]", "0.png"), "$sale", "none*"]
    assert main.expand_wildcards(typed) == wanted


def test_the_wheel_holds_every_file(tmp_path):
    source = tmp_path / "source"
    for name in ("coprguard_cli", "weights"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    wanted = {p.relative_to(source).as_posix() for p in source.rglob("*") if p.is_file()}
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    build = [sys.executable, "-c", "from setuptools import build_meta; build_meta.build_wheel('.')"]
    subprocess.run(build, cwd=source, check=True, capture_output=True)
    packed = zipfile.ZipFile(next(source.glob("*.whl"))).namelist()
    assert wanted <= {name.replace("coprguard_weights/", "weights/") for name in packed}
