"""The entry point, which turns every expected failure into one sentence."""

import atexit
import gc
import glob
import io
import os
import sys
import warnings
from typing import Annotated, NoReturn

import typer

from coprguard_cli import __version__
from coprguard_cli.choices import THRESHOLD_HELP
from coprguard_cli.commands import (
    audit,
    calibrate,
    claimant,
    doctor,
    key,
    protect,
    spectrum,
    stamp,
    terminal,
    train,
    verify,
    window,
)
from coprguard_cli.errors import CoprGuardError, UsageError

app = typer.Typer(
    name="coprguard",
    no_args_is_help=True,
    pretty_exceptions_enable=False,  # its tracebacks can print variables, and so keys
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    window.app,
    protect.protect,
    stamp.stamp,
    audit.audit,
    claimant.claimant,
    calibrate.calibrate,
    verify.verify,
    spectrum.spectrum,
    doctor.doctor,
):
    app.command(short_help=(command.__doc__ or "").splitlines()[0])(command)
app.add_typer(key.app, name="key")
app.add_typer(train.app, name="train")


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"coprguard {__version__}")
        raise typer.Exit


@app.callback()
def root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Put an invisible, personal mark on your pictures, and find out later whether an image
    generator was trained on them. Start with 'coprguard app' for a window, or with:
    coprguard protect ./art
    """


def _skip_last_collection() -> None:
    """It takes 0.1 s. But without it Triton, which torch loads, prints pages about leaks."""
    if "triton" not in sys.modules:
        gc.freeze()


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a console may lack a name's letters
    warnings.filterwarnings("ignore", module="PIL")  # about metadata, which the summary covers
    if "train" not in sys.argv[1:2]:
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # each file has a thread of its own
        os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
        os.environ.setdefault("PILLOW_BLOCKS_MAX", "8")  # reuse pictures' memory: 128 MB at most
    gc.set_threshold(10_000)  # imports make many objects and no garbage
    atexit.register(_skip_last_collection)
    try:
        _check_threshold(sys.argv[1:])
        arguments = expand_wildcards(sys.argv[1:]) if os.name == "nt" else sys.argv[1:]
        app(arguments, prog_name="coprguard")
    except CoprGuardError as error:
        fail(str(error), 2 if isinstance(error, UsageError) else 1)
    except OSError as error:
        fail(f"{error.strerror}: {error.filename}" if error.filename else str(error), 1)


def expand_wildcards(arguments: list[str]) -> list[str]:
    """Expand ~, * and ?, which Windows' shells leave to the program.

    Brackets stay as they are, unlike in the parser's own expansion: "Set [1]" names a folder.
    """
    expanded = []
    for argument in arguments:
        path = os.path.expanduser(argument) if argument[:2] in ("~", "~/", "~\\") else argument
        is_pattern = "*" in path or "?" in path
        matches = glob.glob(path.replace("[", "[[]"), recursive=True) if is_pattern else []
        expanded += sorted(matches) or [path]
    return expanded


def _check_threshold(arguments: list[str]) -> None:
    """The parser's own message for a missing value does not say what to pass."""
    if arguments[:1] == ["audit"] and "--threshold" in arguments:
        try:
            float(arguments[arguments.index("--threshold") + 1])
        except IndexError, ValueError:
            raise UsageError(f"--threshold needs a number. {THRESHOLD_HELP}") from None


def fail(message: str, status: int) -> NoReturn:
    terminal.say(message, "red", errors=True)
    if "--json" in sys.argv:
        terminal.print_json({"error": message})
    sys.exit(status)
