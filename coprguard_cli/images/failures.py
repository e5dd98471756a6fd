"""Puts into words why one file could not be used, whatever it raised."""

from dataclasses import dataclass
from typing import Literal

import cv2

from coprguard_cli.errors import CoprGuardError, UnsuitableError
from coprguard_cli.images.kinds import NotAPictureError

NO_MEMORY = "there is not enough memory; close other programs, or export a smaller copy"


@dataclass(frozen=True)
class Unread:
    name: str
    status: Literal["skipped", "failed"]
    reason: str
    is_picture: bool

    @classmethod
    def because(cls, name: str, error: BaseException) -> Unread:
        status: Literal["skipped", "failed"]
        status = "skipped" if isinstance(error, UnsuitableError) else "failed"
        return cls(name, status, _reason(error), not isinstance(error, NotAPictureError))


def is_out_of_memory(error: BaseException) -> bool:
    """OpenCV and onnxruntime have errors of their own for it."""
    if isinstance(error, cv2.error) and error.code == cv2.Error.StsNoMem:
        return True
    return isinstance(error, MemoryError) or any(
        words in str(error) for words in ("bad_alloc", "bad allocation", "Failed to allocate")
    )


def _reason(error: BaseException) -> str:
    if isinstance(error, CoprGuardError):
        return str(error)
    if is_out_of_memory(error):
        return NO_MEMORY
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    detail = str(error).strip().partition("\n")[0][:200]
    return f"an unexpected error ({type(error).__name__}: {detail}); try a new export of it"


def nothing_readable(unread: list[Unread]) -> str:
    pictures = [entry for entry in unread if entry.is_picture]
    example = f" ({pictures[0].name}: {pictures[0].reason})" if pictures else ""
    return f"Found no usable PNG, JPEG or other picture there{example}."
