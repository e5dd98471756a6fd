"""The part of the Python API that is no job of its own: bytes in and out, and the keys."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from coprguard_cli.errors import CoprGuardError, UsageError
from coprguard_cli.images import kinds
from coprguard_cli.images.find import PathLike
from coprguard_cli.jobs import backup
from coprguard_cli.jobs.audit import AuditOptions, AuditResult, audit
from coprguard_cli.jobs.protect import ProtectedFile, ProtectOptions, protect
from coprguard_cli.keys import exports, keyring
from coprguard_cli.keys.key import Key
from coprguard_cli.progress import Progress, silent


@dataclass(frozen=True)
class ProtectedBytes:
    data: bytes = field(repr=False)
    """The copy's file."""
    name: str
    """A name for it, with the suffix of its format."""
    file: ProtectedFile
    """What `protect` says of a file, without paths."""
    new_key: Path | None
    """Where the key is, if this call made it. Back it up."""


@dataclass(frozen=True)
class KeyInfo:
    """The public side of a key."""

    name: str
    fingerprint: str
    created: str
    marks: bool
    """Whether it is the one that marks new pictures."""


def protect_bytes(
    data: bytes, options: ProtectOptions | None = None, *, name: str = "picture"
) -> ProtectedBytes:
    """Protect one picture's file, and enter it in the ledger under `name`.

    Raises CoprGuardError if it gets no copy. Keep the original: testing a model needs it.
    """
    options = options or ProtectOptions()
    if options.output is not None or options.dry_run:
        raise UsageError("protect_bytes returns its copy, so it takes no output and no dry_run.")
    with _as_files({name: data}) as folder:
        result = protect(folder / name, replace(options, output=folder.with_name("copies")))
        (file,) = result.files
        if file.output is None:
            raise CoprGuardError(f"{name}: {file.reason}")
        copy, copy_name = file.output.read_bytes(), file.output.name
    if not file.output.suffix and (kind := kinds.of_content(copy)):
        copy_name += kind.copy_suffix
    return ProtectedBytes(
        copy, copy_name, replace(file, original=None, output=None), result.new_key
    )


def audit_bytes(
    images: Mapping[str, bytes], options: AuditOptions | None = None, progress: Progress = silent
) -> AuditResult:
    """Audit image files, given by name, as one set."""
    with _as_files(images) as folder:
        result = audit(folder, options, progress)
    return replace(result, files=[replace(file, source=None) for file in result.files])


def list_keys() -> list[KeyInfo]:
    """The keys on this computer, newest first."""
    return [_public(key) for key in keyring.stored()]


def new_key(name: str) -> KeyInfo:
    """Make a key, which marks from now on. Audits go on trying the older ones."""
    return _public(keyring.create(name))


def use_key(name: str) -> KeyInfo:
    """Make the key with this name or fingerprint the one that marks."""
    return _public(keyring.use(name))


def back_up(path: PathLike, passphrase: str | None = None) -> list[str]:
    """Write every key and the ledger to a new file. Returns what could not be included."""
    return backup.write(Path(path), passphrase).problems


def restore(source: PathLike | bytes, passphrase: str | None = None) -> list[str]:
    """Add a backup to what is on this computer. Returns what could not be restored."""
    given = source if isinstance(source, bytes) else Path(source)
    return backup.restore(given, lambda: passphrase or "").problems


def export_seed(path: PathLike, report: PathLike) -> list[KeyInfo]:
    """Write the seed of each key that a report rests on, for an arbiter. It cannot sign."""
    keys = exports.keys_to_disclose(report=Path(report))
    exports.export_seeds(keys, Path(path))
    return [_public(key) for key in keys]


def _public(key: Key) -> KeyInfo:
    choice = keyring.current_choice()
    marks = choice is not None and choice.fingerprint == key.fingerprint
    return KeyInfo(key.name, key.fingerprint, key.created, marks)


@contextmanager
def _as_files(files: Mapping[str, bytes]) -> Iterator[Path]:
    """A private, passing folder of these files, so that bytes go the very way that files do."""
    with tempfile.TemporaryDirectory(prefix="coprguard-") as scratch:
        folder = Path(scratch, "given")
        folder.mkdir()
        for name, data in files.items():
            if name in ("", "..") or Path(name).name != name:
                raise UsageError(f"'{name}' is not a plain file name.")
            with (folder / name).open("xb") as file:  # two names may be one on a case-blind disk
                file.write(data)
        yield folder
