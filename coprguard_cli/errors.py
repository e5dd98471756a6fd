"""Failures that are told to the user in a sentence."""


class CoprGuardError(Exception):
    """A job or a file failed. The message names the cause and what to do."""


class UsageError(CoprGuardError):
    """The request itself is wrong, so trying it again cannot help."""


class UnsuitableError(CoprGuardError):
    """The file is sound, but is not something that can carry or show a mark."""


class Cancelled(BaseException):
    """Raised by a progress callback to stop its job. Files that were finished stay.

    Like KeyboardInterrupt it is no Exception, so no job takes it for one file's failure.
    """


def explain_import(error: ImportError) -> str:
    """What to do about a library that did not load."""
    if "DLL load failed" in str(error):
        return (
            f"Windows could not load a library ({error}). Install Microsoft's Visual C++ "
            "Redistributable from https://aka.ms/vs/17/release/vc_redist.x64.exe, then try again."
        )
    return f"A library did not load ({error}): reinstall coprguard."
