"""A launcher on the desktop. It opens a terminal too, which shows the window's address."""

import os
import re
import shlex
import sys
from pathlib import Path

import platformdirs

from coprguard_cli import storage
from coprguard_cli.errors import CoprGuardError

MARKER = "Made by: coprguard app --shortcut"
ICON = Path(__file__).parent / "page" / "icon.svg"


def install() -> Path:
    """Write the launcher for this system, in place of an earlier one but of no other file."""
    name, text = launcher(sys.platform, sys.executable, os.environ.get("COPRGUARD_HOME"))
    path = platformdirs.user_desktop_path() / name
    if os.path.lexists(path) and not (path.is_file() and MARKER.encode() in path.read_bytes()):
        raise CoprGuardError(f"{path} is in the way of the launcher: move it, and try again.")
    storage.write_atomically(path, os.fsencode(text))
    path.chmod(0o755)
    return path


def launcher(system: str, python: str, home: str | None) -> tuple[str, str]:
    """The file's name and text. It keeps `home`, or the window would make a second key."""
    setting = [f"COPRGUARD_HOME={os.path.abspath(home)}"] if home else []
    arguments = ["-P", "-m", "coprguard_cli", "app"]  # -P: import nothing from the desktop
    if system == "win32":
        lines = ["@echo off", "chcp 65001 >nul", f"rem {MARKER}", "title coprguard"]
        lines += [f'set "{pair}"' for pair in setting]
        lines += [f'"{python}" {" ".join(arguments)}', "if errorlevel 1 pause", ""]
        return "coprguard.cmd", "\r\n".join(lines).replace("%", "%%")
    command = ["env", *setting, python, *arguments]
    if system == "darwin":
        return "coprguard.command", f"#!/bin/sh\n# {MARKER}\nexec {shlex.join(command)}\n"
    lines = ["[Desktop Entry]", f"# {MARKER}", "Type=Application", "Name=coprguard"]
    lines += [
        f"Exec={' '.join(map(_desktop_quoted, command))}",
        f"Icon={ICON}",
        "Terminal=true",
        "",
    ]
    return "coprguard.desktop", "\n".join(lines)


def _desktop_quoted(argument: str) -> str:
    """Quote for a desktop entry, which escapes twice: for the command, and for the file."""
    for_command = re.sub(r'["`$\\]', r"\\\g<0>", argument).replace("%", "%%")
    return '"' + for_command.replace("\\", "\\\\") + '"'
