"""Tells what kind of file something is: by its first bytes, and by its name where that must do."""

import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path, PurePath
from typing import NamedTuple

from coprguard_cli.choices import WebFormat
from coprguard_cli.errors import UnsuitableError
from coprguard_cli.storage import PARTIAL_PREFIX


class Kind(NamedTuple):
    name: str
    module: str
    """In the package `formats`."""
    magic: bytes
    """A pattern for the file's first bytes."""
    suffixes: tuple[str, ...]
    copy_suffix: str


PNG = Kind("PNG", "png", rb"\x89PNG", (".png", ".apng"), ".png")
JPEG = Kind("JPEG", "jpeg", rb"\xff\xd8\xff", (".jpg", ".jpeg", ".jpe", ".jfif"), ".jpg")
WEBP = Kind("WebP", "webp", rb"RIFF....WEBP", (".webp",), ".webp")
AVIF = Kind("AVIF", "avif", rb"....ftyp(....){0,8}?avi[fs]", (".avif",), ".avif")
HEIC = Kind(
    "HEIC", "heic", rb"....ftyp(....){0,8}?he[iv][cxms]", (".heic", ".heif", ".hif"), ".jpg"
)
TIFF = Kind("TIFF", "tiff", rb"II[*+]\0|MM\0[*+]", (".tif", ".tiff"), ".tif")
KINDS = (
    *(PNG, JPEG, WEBP, AVIF, HEIC, TIFF),
    Kind("BMP", "bmp", rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0", (".bmp",), ".bmp"),
    Kind("GIF", "gif", rb"GIF8[79]a", (".gif",), ".png"),
    Kind("JPEG XL", "jxl", rb"\xff\x0a|\0\0\0\x0cJXL ", (".jxl",), ".png"),
    Kind("Photoshop", "psd", rb"8BPS", (".psd", ".psb"), ".png"),
    Kind("Krita or OpenRaster", "openraster", rb"PK\x03\x04", (".kra", ".ora"), ".png"),
)
UNSURE = (b"PK", b"\xff\x0a")
"""Many other files begin as a ZIP or a bare JPEG XL stream does."""
HEAD_BYTES = 128
HEIC_HEAD_BYTES = 2**16
"""Enough to reach the list of its items."""
HEIC_ALPHA = re.compile(rb"auxiliary:alpha|auxid:1")
READABLE = frozenset(suffix for kind in KINDS for suffix in kind.suffixes)
PICTURES = frozenset(
    s for kind in KINDS if kind.copy_suffix in kind.suffixes for s in kind.suffixes
)
"""The suffixes of formats that copies are written in."""
WEB_SUFFIXES: dict[WebFormat, tuple[str, ...]] = {
    "png": (".png",),
    "jpeg": (".jpg", ".jpeg"),
    "webp": (".webp",),
    "avif": (".avif",),
}

NO_FLAT_PICTURE = "keeps no full-size picture that other programs can read; export a PNG or JPEG"
ADVICE = {
    suffix: advice
    for suffixes, advice in {
        ".clip .lip": f"Clip Studio Paint {NO_FLAT_PICTURE}",
        ".procreate": f"Procreate {NO_FLAT_PICTURE}",
        ".xcf": f"GIMP {NO_FLAT_PICTURE}",
        ".sai .sai2": f"PaintTool SAI {NO_FLAT_PICTURE}",
        ".mdp": f"MediBang or FireAlpaca {NO_FLAT_PICTURE}",
        ".afphoto .afdesign .af": f"Affinity {NO_FLAT_PICTURE}",
        ".pdn": f"Paint.NET {NO_FLAT_PICTURE}",
        ".krz": f"a Krita archive {NO_FLAT_PICTURE}",
        ".ase .aseprite .rif .pxd": f"this working file {NO_FLAT_PICTURE}",
        ".svg .eps .pdf .ai .cdr": "a drawing or document with no fixed pixels; export a PNG",
        ".dng .cr2 .cr3 .nef .nrw .arw .sr2 .raf .orf .rw2 .pef .srw .3fr .iiq": (
            "a camera's raw file; develop it, and export a JPEG or TIFF"
        ),
        ".jp2 .exr .hdr .tga .ico": "this format is not supported; export a PNG or JPEG",
    }.items()
    for suffix in suffixes.split()
}
"""For pictures that cannot be read, by suffix."""

CLUTTER_FILE = re.compile(
    rf"(\._|\.trashed-|\.pending-|{re.escape(PARTIAL_PREFIX)}).*"
    r"|.*(~|-autosave\.kra|\.(bak\d*|backup|old|orig|te?mp|part|crdownload|thm))",
    re.IGNORECASE | re.DOTALL,
)
CLUTTER_FOLDER = re.compile(
    r"\..*|@eaDir|@Recycle|@Recently-Snapshot|#recycle|#snapshot|\$RECYCLE\.BIN|RECYCLER|__MACOSX"
    r"|System Volume Information|lost\+found|_gsdata_|.*\.(lrdata|photoslibrary)",
    re.IGNORECASE | re.DOTALL,
)


class NotAPictureError(UnsuitableError):
    """Clutter, such as notes and system files, which nobody expects to be protected."""


def of_content(head: bytes) -> Kind | None:
    return next((kind for kind in KINDS if re.match(kind.magic, head, re.DOTALL)), None)


def shows_picture(head: bytes) -> bool:
    """Whether a file is a picture by its first bytes, whatever its name."""
    return of_content(head) is not None and not head.startswith(UNSURE)


def is_clutter(path: PurePath) -> bool:
    """Backups, deleted and half-written files and macOS's ._ files only look like pictures."""
    return bool(CLUTTER_FILE.fullmatch(path.name))


def is_clutter_folder(name: str) -> bool:
    """Bins, thumbnail caches and snapshots hold pictures that nobody means to publish."""
    return bool(CLUTTER_FOLDER.fullmatch(name))


def is_named_as_picture(path: PurePath) -> bool:
    return path.suffix.lower() in READABLE or path.suffix.lower() in ADVICE


def check_supported(path: PurePath, head: bytes) -> None:
    """Raw files are TIFFs by their first bytes, so for those the name decides."""
    if path.suffix.lower() in ADVICE and (not shows_picture(head) or of_content(head) == TIFF):
        raise UnsuitableError(ADVICE[path.suffix.lower()])


def copy_name(path: Path, kind: WebFormat | None = None) -> str:
    """The file name of a picture's copy. It changes only where the format does."""
    suffix = path.suffix.lower()
    if kind:
        return path.name if suffix in WEB_SUFFIXES[kind] else path.stem + WEB_SUFFIXES[kind][0]
    if suffix not in READABLE - PICTURES:
        return path.name
    if suffix not in (*HEIC.suffixes, ".gif"):  # opening it could start a large download
        return path.stem + ".png"
    head = head_of(path, HEIC_HEAD_BYTES)
    found = of_content(head) or (HEIC if suffix in HEIC.suffixes else PNG)
    return path.stem + (".png" if found == HEIC and HEIC_ALPHA.search(head) else found.copy_suffix)


def head_of(path: Path, length: int = HEAD_BYTES) -> bytes:
    """Empty for what is no plain file, or cannot be opened."""
    try:
        if not path.is_file():
            return b""
        with path.open("rb") as file:
            return file.read(length)
    except OSError:
        return b""


def exports(paths: Iterable[Path]) -> dict[Path, Path]:
    """For each working or raw file, the flat picture of the same name in the same folder, if any.

    'cover.psd' has its export in 'cover.png' or 'cover.psd.png'.
    """

    def place(path: Path, name: str) -> tuple[Path, str]:
        return path.parent, unicodedata.normalize("NFD", name).casefold()

    files = [path for path in paths if not is_clutter(path)]
    flat = {place(p, p.stem): p for p in reversed(files) if p.suffix.lower() in PICTURES}
    return {
        path: export
        for path in files
        if is_named_as_picture(path)
        and path.suffix.lower() not in PICTURES | {".gif"}
        and (export := flat.get(place(path, path.stem)) or flat.get(place(path, path.name)))
    }
