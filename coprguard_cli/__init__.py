"""Mark pictures, and find out whether a diffusion model was trained on them.

    import coprguard_cli as coprguard

    coprguard.protect("art")
    print(coprguard.audit("suspect_images").verdict)

Names load on first use, which keeps the command's start-up short.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from coprguard_cli.errors import CoprGuardError, UsageError

if TYPE_CHECKING:
    from coprguard_cli.jobs.audit import AuditOptions, AuditResult, audit
    from coprguard_cli.jobs.calibrate import CalibrationResult, calibrate
    from coprguard_cli.jobs.protect import ProtectOptions, ProtectResult, protect

__version__ = "1.0.0"
__all__ = [
    "AuditOptions",
    "AuditResult",
    "CalibrationResult",
    "CoprGuardError",
    "ProtectOptions",
    "ProtectResult",
    "UsageError",
    "audit",
    "calibrate",
    "protect",
]


def __getattr__(name: str) -> object:
    if name in __all__:
        for job in ("protect", "audit", "calibrate"):
            module = import_module(f"coprguard_cli.jobs.{job}")
            if hasattr(module, name):
                return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
