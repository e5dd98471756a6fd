"""coprguard doctor"""

from dataclasses import asdict

import typer

from coprguard_cli import __version__, storage
from coprguard_cli.commands import options, terminal
from coprguard_cli.commands.terminal import say
from coprguard_cli.errors import CoprGuardError

RUNTIMES = ("onnxruntime", "onnxruntime-gpu", "onnxruntime-directml", "onnxruntime-openvino")


def doctor(device: options.Device = "auto", as_json: options.Json = False) -> None:
    """Show the device in use, and run a self-test."""
    from importlib import metadata

    # Checked before onnxruntime is imported, since a clash can break the import itself.
    runtimes = {n: package.version for n in RUNTIMES for package in metadata.distributions(name=n)}
    if len(runtimes) > 1:
        raise CoprGuardError(
            f"{' and '.join(runtimes)} are installed together and break each other: run "
            f"'pip uninstall {' '.join(runtimes)}', then install coprguard again."
        )
    from coprguard_cli.jobs.doctor import diagnose

    found = diagnose(device)
    if as_json:
        about = {"version": __version__, "runtimes": runtimes, "home": storage.home()}
        terminal.print_json(about | asdict(found))
    else:
        say(f"coprguard {__version__}, " + ", ".join(" ".join(pair) for pair in runtimes.items()))
        say(f"Keys and ledger: {storage.home()}")
        say(f"Device: {found.device.upper()}")
        if found.cuda_problem:
            say(f"CUDA is not in use: {found.cuda_problem}.")
        say(
            "Self-test passed." if found.self_test else "Self-test FAILED: reinstall coprguard.",
            "bold",
        )
    if not found.self_test:
        raise typer.Exit(1)
