"""Mark pictures, and find out whether a diffusion model was trained on them.

    import coprguard_cli as coprguard

    coprguard.protect("art")
    print(coprguard.audit("suspect_images").verdict)

Names load on first use, which keeps the command's start-up short.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from coprguard_cli.errors import Cancelled, CoprGuardError, UsageError

if TYPE_CHECKING:
    from coprguard_cli.api import (
        KeyInfo,
        ProtectedBytes,
        audit_bytes,
        back_up,
        export_seed,
        list_keys,
        new_key,
        protect_bytes,
        restore,
        use_key,
    )
    from coprguard_cli.jobs.audit import AuditOptions, AuditResult, audit
    from coprguard_cli.jobs.calibrate import CalibrationResult, calibrate
    from coprguard_cli.jobs.model.audit import ModelOptions, audit_model
    from coprguard_cli.jobs.protect import ProtectOptions, ProtectResult, protect
    from coprguard_cli.jobs.stamp import StampResult, stamp
    from coprguard_cli.jobs.verify import UnconfirmedError, Verification, VerifyOptions, verify
    from coprguard_cli.progress import cancellable

__version__ = "2.0.0"
__all__ = [
    "AuditOptions",
    "AuditResult",
    "CalibrationResult",
    "Cancelled",
    "CoprGuardError",
    "KeyInfo",
    "ModelOptions",
    "ProtectOptions",
    "ProtectResult",
    "ProtectedBytes",
    "StampResult",
    "UnconfirmedError",
    "UsageError",
    "Verification",
    "VerifyOptions",
    "audit",
    "audit_bytes",
    "audit_model",
    "back_up",
    "calibrate",
    "cancellable",
    "export_seed",
    "list_keys",
    "new_key",
    "protect",
    "protect_bytes",
    "restore",
    "stamp",
    "use_key",
    "verify",
]
_MODULES = (
    "progress",
    "jobs.protect",
    "jobs.audit",
    "jobs.calibrate",
    "jobs.model.audit",
    "jobs.stamp",
    "jobs.verify",
    "api",
)


def __getattr__(name: str) -> object:
    if name in __all__:
        for module in (import_module(f"{__name__}.{module}") for module in _MODULES):
            found = getattr(module, name, None)
            if callable(found):  # not a module of the same name
                return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
