"""Checks the installation and all that is stored, and repairs what can be repaired.

The networks are imported only as they are checked, since a library that fails to load is a
finding, and must not hide the others.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from importlib import metadata

from coprguard_cli import storage
from coprguard_cli.choices import Device
from coprguard_cli.errors import CoprGuardError, explain_import
from coprguard_cli.jobs import backup, stored_documents
from coprguard_cli.keys import keyring
from coprguard_cli.ledger import merging
from coprguard_cli.ledger.database import Ledger
from coprguard_cli.ledger.pictures import Pictures

RUNTIMES = ("onnxruntime", "onnxruntime-gpu", "onnxruntime-directml", "onnxruntime-openvino")
STORE_PYTHON = r"\Packages\PythonSoftwareFoundation"


@dataclass
class Diagnosis:
    home: str
    runtimes: dict[str, str]
    """The installed onnxruntime packages, with their versions."""
    device: str | None = None
    """None if the networks did not load."""
    cuda_problem: str = ""
    self_test: bool = False
    problems: list[str] = field(default_factory=list)
    """Each says what to do."""
    notes: list[str] = field(default_factory=list)


def diagnose(device: Device = "auto") -> Diagnosis:
    runtimes = {n: package.version for n in RUNTIMES for package in metadata.distributions(name=n)}
    found = Diagnosis(os.path.realpath(storage.home()), runtimes)
    if len(runtimes) > 1:  # onnxruntime is not imported then, since a clash can crash the import
        found.problems.append(
            f"{' and '.join(runtimes)} are installed together and break each other: run "
            f"'pip uninstall {' '.join(runtimes)}', then reinstall coprguard."
        )
    else:
        with _noting(found):
            _test_networks(found, device)
    for check in (_check_keys, _check_ledger, _check_documents, _check_backup):
        with _noting(found):
            check(found)
    return found


def repair() -> list[str]:
    """Rebuild a damaged ledger and set damaged documents aside. Returns what was done.

    Nothing is deleted. Keys are left alone: only a backup can restore one.
    """
    done = []
    with suppress(CoprGuardError):  # a lock or a newer format, which `diagnose` reports
        if old := merging.repair():
            done.append(
                f"Rebuilt the ledger from what could be read. The old one is {old}. "
                "To fill any gaps, import your latest backup and protect your folders again."
            )
    for document in stored_documents.present():
        if old := document.set_aside_if_damaged():
            done.append(
                f"Moved the damaged {document.kind} to {old}. Import your latest backup, or run "
                f"'{document.command}' again."
            )
    return done


@contextmanager
def _noting(found: Diagnosis) -> Iterator[None]:
    """Note a failure of the block as a problem, so that it hides no other check."""
    try:
        yield
    except (CoprGuardError, ImportError, OSError) as error:
        if isinstance(error.__context__, KeyboardInterrupt):  # as a compiled module reports it
            raise
        problem = explain_import(error) if isinstance(error, ImportError) else str(error)
        if problem not in found.problems:
            found.problems.append(problem)


def _test_networks(found: Diagnosis, device: Device) -> None:
    from coprguard_cli.jobs import self_test
    from coprguard_cli.mark.versions import CURRENT

    networks = CURRENT.networks(device)
    found.device, found.cuda_problem = networks.device, networks.cuda_problem
    finding = "the test picture's mark was misread"
    try:
        found.self_test = self_test.passes(networks)
    except Exception as error:  # onnxruntime's errors have no narrower class
        finding = str(error).partition("\n")[0] or type(error).__name__
    if found.self_test:
        return
    if networks.device == "cuda":
        _test_networks(found, "cpu")
        found.cuda_problem = finding
        found.problems.append("CUDA starts but does not work: add --device cpu to your commands.")
    else:
        found.problems.append(f"The self-test failed ({finding}): reinstall coprguard.")


def _check_keys(found: Diagnosis) -> None:
    if damaged := keyring.damaged():
        found.problems += [file.message for file in damaged]
    elif not keyring.is_empty():
        keyring.marking_key()


def _check_ledger(found: Diagnosis) -> None:
    merging.check()
    with Ledger(create=False) as ledger:
        used = Pictures(ledger).keys()
    for fingerprint in sorted(used - {key.fingerprint for key in keyring.stored()}):
        found.notes.append(
            f"Some pictures were marked with the key {fingerprint}, which is not here, so audits "
            "cannot find their mark. Restore it with 'coprguard key import FILE'."
        )


def _check_documents(found: Diagnosis) -> None:
    for document in stored_documents.present():
        with _noting(found):
            document.check()


def _check_backup(found: Diagnosis) -> None:
    if STORE_PYTHON in found.home:
        found.notes.append(
            "Your keys are in a folder that Windows deletes when Python is uninstalled. Move it "
            r"to %USERPROFILE%\.coprguard, where coprguard will find it."
        )
    if backup.is_due():
        found.notes.append(f"A backup is due. Run: coprguard key export {backup.suggested_name()}")
