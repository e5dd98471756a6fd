"""Finds the unmarked originals with which to probe a model."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from coprguard_cli.errors import CoprGuardError
from coprguard_cli.generators.framing import LONGEST_RATIO
from coprguard_cli.generators.originals import LOADED_SIDE, Original
from coprguard_cli.images import batch, display, find, hidden
from coprguard_cli.images.picture import Pixels
from coprguard_cli.images.read import decode
from coprguard_cli.ledger.pictures import Protection
from coprguard_cli.mark import private
from coprguard_cli.mark.versions import VERSIONS
from coprguard_cli.progress import Progress
from coprguard_cli.text import counted


@dataclass(frozen=True)
class Located(Original):
    name: str
    location: Path
    keys: frozenset[str] = frozenset()
    """The fingerprints of the keys that marked it. Empty if the ledger does not say."""

    def marked_as(self, shape: Sequence[int]) -> Located:
        """With the height and width of its copy, if those can be its copy's."""
        return replace(self, shape=private.checked_shape(shape, self.shape))


def read(paths: Sequence[Path], progress: Progress) -> dict[str, Located]:
    """Every distinct picture there, by hash and in the order of the hashes."""

    def locate(seen: batch.LoadedImage) -> Located:
        data = partial(_unchanged, seen.source, seen.sha256)
        return Located(
            seen.sha256,
            seen.size[::-1],
            lambda: batch.view_of(data(), LOADED_SIDE),
            seen.name,
            seen.path,
            without_alpha=lambda: _without_alpha(data()),
        )

    found = batch.each_image(paths, locate, progress, "Reading your originals") if paths else ()
    return dict(sorted({one.sha256: one for one in found if isinstance(one, Located)}.items()))


def choose(
    folder: Path | None, ledger: Sequence[Protection], progress: Progress
) -> tuple[list[Located], list[str]]:
    """The originals whose copies carry the private layer, and notes on those that are left out.

    With no `folder` they are sought where the ledger last saw them. Of a folder that the ledger
    knows nothing about, every picture is taken.
    """
    marked: dict[str, list[Protection]] = defaultdict(list)
    for record in ledger:
        if record.psnr is not None and getattr(VERSIONS.get(record.mark_version), "private", False):
            marked[record.original_sha256].append(record)
    places = {record.original_path for records in marked.values() for record in records}
    present = read([folder] if folder else sorted(filter(Path.is_file, places)), progress)
    known = {sha256 for r in ledger for sha256 in (r.original_sha256, r.output_sha256)}
    is_unknown = folder and not known & set(present)

    chosen = list(present.values()) if is_unknown else []
    for sha256 in filter(marked.__contains__, present):
        first, keys = marked[sha256][0], frozenset(r.fingerprint for r in marked[sha256])
        chosen.append(replace(present[sha256].marked_as((first.height, first.width)), keys=keys))
    if not chosen and (folder or marked):
        raise CoprGuardError(_none_found(folder, bool(marked)))

    usable = [one for one in chosen if max(one.shape) <= LONGEST_RATIO * min(one.shape)]
    notes = []
    if strips := len(chosen) - len(usable):
        notes.append(f"Left out {counted(strips, 'long strip')}, which trainers cut up.")
    if is_unknown:
        notes.append(
            f"This computer has no record of the pictures in {folder}. The probe can only find a "
            "picture from the very file that you protected, unchanged."
        )
    elif not marked:
        notes.append(
            "The model was not probed, since this computer has no record of an original that was "
            "protected with this version. If you have some, pass their folder with --originals."
        )
    elif missing := len(marked.keys() - present.keys()):
        notes.append(
            f"{counted(missing, 'protected original was', 'protected originals were')} not found "
            "unchanged, and so not probed. To include them, pass their folder with --originals."
        )
    return usable, notes


def _none_found(folder: Path | None, some_were_marked: bool) -> str:
    if folder is None:
        return "Your originals have moved or changed: pass their folder with --originals."
    if some_were_marked:
        return (
            f"{folder} holds none of the originals that you protected. --originals takes the "
            "unmarked files, unchanged, and not the protected copies."
        )
    return (
        f"No picture in {folder} was protected with a mark that a probe can read. Leave "
        "--originals out to test the model by its samples alone."
    )


def _unchanged(source: find.Found, sha256: str) -> bytes:
    data = batch.load(source)
    if batch.sha256(data) != sha256:
        raise CoprGuardError(f"{source.name} was changed during the test: run it again.")
    return data


def _without_alpha(data: bytes) -> Pixels | None:
    picture = decode(data, enough=LOADED_SIDE)
    if not picture.is_transparent:
        return None
    hidden.wipe(picture)
    return display.view(replace(picture, alpha=None), LOADED_SIDE)
