"""What `doctor` found, in the terminal and in the window alike."""

from coprguard_cli import __version__
from coprguard_cli.jobs.doctor import Diagnosis


def lines(found: Diagnosis) -> list[str]:
    """The facts. The diagnosis's `notes` and `problems` are to be shown after them."""
    facts = [
        ", ".join([f"coprguard {__version__}", *map(" ".join, found.runtimes.items())]),
        f"Keys and ledger: {found.home}",
    ]
    if found.device:
        facts.append(f"Device: {found.device.upper()}")
    if found.cuda_problem:
        facts.append(f"CUDA is not in use: {found.cuda_problem}.")
    if found.self_test:
        facts.append("Self-test passed.")
    if not found.problems:
        facts.append("Nothing that is stored is damaged.")
    return facts
