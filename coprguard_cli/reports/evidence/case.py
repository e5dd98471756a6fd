"""What the artist adds to one audit: where the suspect and their own works are, and the prompts."""

import hashlib
import re
import urllib.parse
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from coprguard_cli.errors import UsageError
from coprguard_cli.text import printable


@dataclass(frozen=True)
class Address:
    url: str | None
    file: str | None
    """The file that it is the address of. None if it is for the suspect or the works at large."""
    sha256: str | None


@dataclass(frozen=True)
class Case:
    """Each is the artist's own statement. It is signed with the report, and never checked."""

    addresses: Sequence[str] = ()
    """Where the suspect is: 'URL', or 'FILE=URL' for one of the audited images."""
    works: Sequence[str] = ()
    """Where the artist's work is: 'URL', or 'FILE=URL' or 'FILE' for one protected picture."""
    prompts: Sequence[str] = ()
    """Those that the audited images were generated from."""

    def suspect_addresses(self) -> list[Address]:
        return [_parsed(text, url_needed=True) for text in self.addresses if text.strip()]

    def work_addresses(self) -> list[Address]:
        return [_parsed(text, url_needed=False) for text in self.works if text.strip()]


def urls(addresses: list[Address], sha256s: Sequence[str | None] = (None,)) -> list[str]:
    """Those of the files with these hashes, each once. By default, those of no one file."""
    return list(dict.fromkeys(a.url for a in addresses if a.url and a.sha256 in sha256s))


def _parsed(text: str, *, url_needed: bool) -> Address:
    found = re.fullmatch(r"(?:(.*?)=)??(https?://.*)", text.strip(), re.IGNORECASE)
    file, url = found.groups() if found else (text, None)
    if url is None and (url_needed or not Path(text).expanduser().is_file()):
        either = "" if url_needed else ", nor a file"
        raise UsageError(f"'{text}' is not an address that starts with https://{either}.")
    return Address(url and _checked(url), file, _sha256(Path(file).expanduser()) if file else None)


def _checked(url: str) -> str:
    try:
        parts = urllib.parse.urlsplit(url)
    except ValueError as error:
        raise UsageError(f"'{url}' is not a web address.") from error
    if not parts.hostname or printable(url) != url or re.search(r"\shttps?://", url):
        raise UsageError(f"'{url}' is not one web address.")
    if parts.username is not None:
        raise UsageError(f"The address at {parts.hostname} holds a login: give it without that.")
    return url.replace(" ", "%20")


def _sha256(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise UsageError(f"Could not read {path}: {error.strerror}.") from error
