"""Lists and unpacks the files in a ZIP, one at a time and in memory, within fixed limits."""

import struct
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path, PurePosixPath

from coprguard_cli.errors import CoprGuardError
from coprguard_cli.images import kinds
from coprguard_cli.images.find import Found, Member

SUFFIXES = {".zip", ".cbz"}
MOST_MEMBERS = 50_000
MOST_MEMBER_BYTES = 256 * 10**6
MOST_BYTES = 20 * 10**9
"""Of all the pictures in one ZIP, unpacked."""
COMPRESSIONS = {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}
"""Python unpacks the others with no bound on memory, or not at all."""
LOCAL_HEADER = struct.Struct("<26xHH")
ENCRYPTED = 1
UNPACK = "unpack it, and use the folder"


def is_archive(found: Found) -> bool:
    path = found.path
    return path.suffix.lower() in SUFFIXES and not kinds.is_clutter(path) and path.is_file()


def members(archive: Found) -> list[Found]:
    """In order of name. A ZIP that cannot be used is returned itself, with the reason."""
    try:
        with zipfile.ZipFile(archive.path) as file:
            entries = [entry for entry in file.infolist() if not entry.filename.endswith("/")]
    except OSError as error:
        return [replace(archive, problem=error.strerror or "this ZIP cannot be opened")]
    except zipfile.BadZipFile, NotImplementedError, ValueError:
        return [replace(archive, problem="this ZIP is damaged or cut short; download it again")]
    if len(entries) > MOST_MEMBERS:
        return [replace(archive, problem=f"this ZIP holds over {MOST_MEMBERS:,} files; {UNPACK}")]
    if sum(min(entry.file_size, MOST_MEMBER_BYTES) for entry in entries) > MOST_BYTES:
        return [replace(archive, problem=f"this ZIP holds over {MOST_BYTES // 10**9} GB; {UNPACK}")]
    return [
        replace(
            archive,
            name=f"{archive.name}/{e.filename}",
            problem=_problem(e),
            member=Member(
                e.filename, e.header_offset, e.compress_type, e.compress_size, e.file_size, e.CRC
            ),
        )
        for e in sorted(entries, key=lambda entry: entry.filename)
    ] or [archive]


def may_be_picture(name: str) -> bool:
    """By its name alone. One with no suffix may be."""
    path = PurePosixPath(name)
    hidden = any(kinds.is_clutter_folder(part) for part in path.parts[:-1] if part != "..")
    plausible = not path.suffix or kinds.is_named_as_picture(path)
    return plausible and not hidden and not kinds.is_clutter(path)


def _problem(entry: zipfile.ZipInfo) -> str:
    if PurePosixPath(entry.filename).suffix.lower() in SUFFIXES:
        return f"a ZIP inside a ZIP; {UNPACK}"
    if not may_be_picture(entry.filename):
        return ""
    if entry.flag_bits & ENCRYPTED:
        return f"the ZIP has a password; {UNPACK}"
    if entry.compress_type not in COMPRESSIONS:
        return f"the ZIP has an unusual kind of compression; {UNPACK}"
    if entry.file_size > MOST_MEMBER_BYTES:
        return f"over {MOST_MEMBER_BYTES // 10**6} MB, the limit for a file in a ZIP; {UNPACK}"
    return ""


def unpack(path: Path, member: Member) -> bytes:
    """Never more than the size that the ZIP states."""
    entry = zipfile.ZipInfo(member.name)
    entry.compress_type, entry.CRC = member.compression, member.checksum
    entry.compress_size, entry.file_size = member.packed_size, member.size
    with path.open("rb") as file:
        try:
            file.seek(member.offset)
            file.seek(sum(LOCAL_HEADER.unpack(file.read(LOCAL_HEADER.size))), 1)
            return zipfile.ZipExtFile(file, "r", entry).read(member.size)
        except (zipfile.BadZipFile, zlib.error, struct.error, EOFError, OverflowError) as error:
            raise CoprGuardError("damaged inside the ZIP; download it again") from error
