"""Checks that each system in docs/install.md installs without a compiler.

    python -m benchmarks.wheels [EXTRA]

An installer takes the newest release that it may, and compiles it if it has no wheel. So the
requirements are resolved twice with uv, as an installer would and from wheels alone, and the two
must agree. Nothing is installed.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

PROJECT = Path(__file__).parent.parent / "pyproject.toml"
PYTHON = PROJECT.with_name(".python-version").read_text().strip()
SYSTEMS = {
    "Windows, x64": ("x86_64-pc-windows-msvc", ""),
    "macOS 13, Apple silicon": ("aarch64-apple-darwin", "13.0"),
    "macOS 14, Apple silicon": ("aarch64-apple-darwin", "14.0"),
    "macOS 15, Apple silicon": ("aarch64-apple-darwin", "15.0"),
    "macOS 15, Intel": ("x86_64-apple-darwin", "15.0"),
    "Linux, x64": ("x86_64-manylinux_2_28", ""),
    "Linux, ARM": ("aarch64-manylinux_2_28", ""),
}


def resolve(system, *options):
    """The pinned requirements, or None if there is no solution."""
    platform, macos = SYSTEMS[system]
    command = [sys.executable, "-m", "uv", "pip", "compile", "-q", "--no-annotate", "--no-header"]
    command += [PROJECT, "--python-platform", platform, "--python-version", PYTHON, *options]
    environment = os.environ | {"MACOSX_DEPLOYMENT_TARGET": macos}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode and "No solution" not in done.stderr:
        sys.exit(done.stderr)
    return None if done.returncode else set(done.stdout.split())


def outcome(system, *options):
    wheels = resolve(system, "--only-binary", ":all:", *options)
    if wheels is None:
        return "no"
    compiled = resolve(system, *options) - wheels
    return "COMPILES " + " ".join(sorted(compiled)) if compiled else "yes"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("extra", nargs="?")
    extra = parser.parse_args().extra
    options = ["--extra", extra] if extra else []
    for system in SYSTEMS:
        print(f"{system}: {outcome(system, *options)}")
