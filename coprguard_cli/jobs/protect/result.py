"""What `protect` is asked, and what it answers."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from coprguard_cli.choices import Device, Strength, WebFormat
from coprguard_cli.images.find import PathLike
from coprguard_cli.images.losses import Loss

Change = Literal["new", "updated", "remade"]


@dataclass(frozen=True)
class ProtectOptions:
    strength: Strength | None = None
    """'subtle' is harder to see, and 'strong' easier to detect. By default each picture keeps
    the strength that it had, and a new one gets 'standard'."""
    max_size: int | None = None
    """Shrink the longer side to this many pixels before marking; 0 for full size. By default a
    copy keeps the size that it had, and a new one gets that of most in its folder."""
    format: WebFormat | None = None
    """Write this format instead of the original's."""
    opt_out: bool = True
    """Add the IPTC statement that forbids AI training."""
    output: PathLike | None = None
    """By default 'art-protected' beside the folder 'art', and 'protected' beside a single file."""
    key: str | None = None
    """A stored key's name; copies with another key are made again. By default new pictures get
    the marking key, which the first run makes."""
    force: bool = False
    """Move files that are in the way to the state folder. Originals are never touched."""
    dry_run: bool = False
    """Write nothing; pictures that would be marked get the status 'planned'."""
    device: Device = "auto"
    jobs: int | None = None
    """Pictures in work at once. By default, one for each core."""
    remark: bool = False
    """Also make again the copies that carry an older mark, or another of your keys."""
    only_new: bool = False
    """Leave the copies of unchanged pictures as they are, whatever options made them."""


@dataclass(frozen=True)
class ProtectedFile:
    path: str
    status: Literal["protected", "unchanged", "skipped", "failed", "planned"]
    reason: str | None = None
    output: Path | None = None
    psnr: float | None = None
    original: Path | None = None
    removed: list[Loss] = field(default_factory=list)
    weak: bool = False
    """A repost will be found, but generated images may well not show this picture's mark."""
    is_picture: bool = True
    """False for a file that needs no copy: clutter, or one with `stands_for`."""
    shows: tuple[str, ...] = ()
    """What the mark can show: 'reposts', 'model_file' and 'samples'. Empty if not recorded."""
    key: str | None = None
    """The fingerprint of the key whose mark the copy carries."""
    mark_version: int | None = None
    strength: str | None = None
    outdated: bool = False
    """The copy has an older mark or another key, and `remark` would make it again."""
    change: Change | None = None
    """Why a copy was written: a picture that is new here, an edit, or other options."""
    grew: bool = False
    """The copy is several times the size of its original."""
    renamed_from: Path | None = None
    """Where the copy was, if it followed its original to a new name."""
    set_aside: Path | None = None
    """Where the file that was in the way of the copy is now."""
    stands_for: Literal["working file", "own copy"] | None = None
    """Why it was left out: its export is protected instead, or `protect` itself wrote it."""
    known: bool = False
    """An earlier run reported the same problem with the same file."""


@dataclass(frozen=True)
class Orphan:
    """A copy in the output folder whose original was not found."""

    path: Path
    known: bool
    """An earlier run reported it."""


@dataclass(frozen=True)
class ProtectResult:
    key: str | None
    """The fingerprint of the key for new pictures. None in a dry run before there is a key."""
    files: list[ProtectedFile]
    folders: list[Path]
    new_key: Path | None
    """Where the key is, if this run made it."""
    dry_run: bool = False
    orphans: list[Orphan] = field(default_factory=list)
    unstamped: int = 0
    """Protected pictures in the ledger that no timestamp covers."""
    backup_due: bool = False
    kept_max_size: int | None = None
    """No size was asked for, but most copies in the output folder have this one, and keep it."""
