"""Tells by its name whether a file is worth decoding."""

from pathlib import PurePath

from coprguard_cli.errors import UnsuitableError
from coprguard_cli.storage import PARTIAL_PREFIX

PICTURES = frozenset(
    {".png", ".apng", ".jpg", ".jpeg", ".jpe", ".jfif", ".webp", ".avif"}
    | {".tif", ".tiff", ".bmp", ".gif"}
)
WORKING_FILES = frozenset(
    {".psd", ".psb", ".kra", ".xcf", ".clip", ".sai", ".sai2", ".procreate", ".ora", ".mdp"}
    | {".afphoto", ".afdesign", ".ai", ".pdn"}
)
OTHER_PICTURES = frozenset(
    {".heic", ".heif", ".jxl", ".jp2", ".exr", ".hdr", ".tga", ".svg", ".eps", ".pdf", ".ico"}
    | {".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf", ".rw2"}
)
WORKING_FILE = "a layered working file; export a flat PNG or JPEG and use that"


class NotAPictureError(UnsuitableError):
    """Clutter, such as notes and system files, which nobody expects to be protected."""


def is_sidecar(path: PurePath) -> bool:
    """macOS's ._ files and our own scratch files only look like pictures."""
    return path.name.startswith(("._", PARTIAL_PREFIX))


def check_supported(path: PurePath) -> None:
    suffix = path.suffix.lower()
    if suffix in WORKING_FILES:
        raise UnsuitableError(WORKING_FILE)
    if suffix in OTHER_PICTURES:
        raise UnsuitableError(f"{suffix} files are not supported; export a PNG or JPEG")


def unrecognised(path: PurePath) -> bool:
    """Whether only its content can show the file to be a picture, as with 'download'."""
    return path.suffix.lower() not in PICTURES | WORKING_FILES | OTHER_PICTURES
