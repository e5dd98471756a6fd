"""What to tell the user after `protect`, in the terminal and in the window alike.

A weekly run names what is new. What an earlier run listed is only counted.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from coprguard_cli.images import losses
from coprguard_cli.jobs import backup, marking
from coprguard_cli.jobs.protect import ProtectedFile, ProtectResult
from coprguard_cli.jobs.protect.copying import NOTABLE_GROWTH
from coprguard_cli.mark.versions import CURRENT
from coprguard_cli.text import counted

NAMED_AGAIN = 3
"""Of a list that an earlier run gave, this many names are repeated."""
CHANGES = {
    "new": "New, to upload:",
    "updated": "Changed since their last copy, to upload again:",
    "remade": "Made again from the same originals; what you have published stays protected:",
}

Place = Callable[[Path], str]


@dataclass(frozen=True)
class Section:
    tone: Literal["good", "plain", "warning", "bad"]
    text: str
    items: list[str] = field(default_factory=list)
    command: str = ""
    """For a terminal: the advice that ends the text. A window offers a button in its place."""


def sections(
    result: ProtectResult, place: Place = str, *, everything: bool = False
) -> list[Section]:
    """The summary, with problems last. `place` spells a path; `everything` repeats old lists."""
    return [
        *_done(result, place),
        *_left_out(result),
        *_shows(result, everything=everything),
        *_changes_to_files(result, place),
        *_next_steps(result),
        *_orphans(result, place, everything=everything),
        *_missed(result, everything=everything),
    ]


def _done(result: ProtectResult, place: Place) -> Iterator[Section]:
    where = ", ".join(map(place, result.folders))
    counts = Counter(file.status for file in result.files)
    if result.dry_run:
        planned = [file for file in result.files if file.status == "planned"]
        text = f"Dry run: would protect {counted(len(planned), 'picture')} into {where}."
        yield Section(
            "plain", text, [f"{f.path} -> {place(f.output)}" for f in planned if f.output]
        )
    elif counts["protected"]:
        yield Section("good", f"Protected {counted(counts['protected'], 'picture')} in {where}.")
        for change, text in CHANGES.items():
            copies = [place(f.output) for f in result.files if f.output and f.change == change]
            if len(copies) == counts["protected"] + counts["unchanged"]:  # all of the folder
                if change != "new":
                    yield Section("plain", text.removesuffix(":") + ".")
            elif copies:
                yield Section("plain", text, copies)
    if counts["unchanged"]:
        text = f"Already protected: {counted(counts['unchanged'], 'picture')} in {where}."
        yield Section(
            "plain", text if result.dry_run or counts["protected"] else f"Nothing new. {text}"
        )


def _left_out(result: ProtectResult) -> Iterator[Section]:
    counts = Counter(file.stands_for for file in result.files if not file.is_picture)
    parts = [
        (counts["working file"], "working file with an export", "working files with exports"),
        (counts["own copy"], "copy that protect made", "copies that protect made"),
        (counts[None], "file that is no picture", "files that are no pictures"),
    ]
    if named := [counted(*part) for part in parts if part[0]]:
        yield Section("plain", f"Ignored {_listed(named)}.")


def _shows(result: ProtectResult, *, everything: bool) -> Iterator[Section]:
    """What the marks can show. The pictures whose mark shows less than all are named."""
    told = [f for f in result.files if f.shows and (everything or f.status == "protected")]
    for shows in sorted({file.shows for file in told}, key=lambda shows: (-len(shows), shows)):
        names = [file.path for file in told if file.shows == shows]
        can = "; ".join(words for name, words in marking.SHOWS.items() if name in shows)
        text = f"In {counted(len(names), 'picture')} the mark can show"
        if set(shows) >= set(marking.SHOWS):
            yield Section("plain", f"{text}: {can}.")
        else:
            yield Section("warning", f"{text} only: {can}.", names)


def _changes_to_files(result: ProtectResult, place: Place) -> Iterator[Section]:
    for loss, count in Counter(loss for file in result.files for loss in file.removed).items():
        yield Section("plain", f"Removed {losses.describe(loss)} from {_copies(count)}.")
    if grown := [file.path for file in result.files if file.grew]:
        text = f"{_copies(len(grown))} grew over {NOTABLE_GROWTH} times, as the mark adds shades."
        yield Section("plain", text, grown, "If a site refuses the size, use --format jpeg.")
    if renamed := [(f.renamed_from, f.output) for f in result.files if f.renamed_from and f.output]:
        verb = "Would rename" if result.dry_run else "Renamed"
        moves = [f"{place(old)} -> {place(new)}" for old, new in renamed]
        yield Section("plain", f"{verb} {_copies(len(moves))} to follow the originals:", moves)
    if kept := [place(file.set_aside) for file in result.files if file.set_aside]:
        yield Section("plain", f"Kept {counted(len(kept), 'file')} that had a copy's name:", kept)


def _next_steps(result: ProtectResult) -> Iterator[Section]:
    if result.kept_max_size:
        text = f"Copies in this folder stay at {result.kept_max_size} px at most, as last time."
        yield Section("plain", text, command="For larger ones, use --full-size.")
    outdated = [file for file in result.files if file.outdated]
    if old := sum(file.mark_version != CURRENT.number for file in outdated):
        yield Section(
            "plain",
            f"Left as they are: {_copies(old)} with the older mark, which audits still find. The "
            "new mark is fainter and reads better in reposts, and new copies hold less "
            "private metadata.",
            command="For copies that you have yet to upload, add --remark.",
        )
    if other := len(outdated) - old:
        text = f"Left as they are: {_copies(other)} with another of your keys."
        yield Section("plain", text, command="To give them this key, add --remark.")
    if result.dry_run:
        return
    if any(file.status == "protected" for file in result.files):
        yield Section(
            "plain", "Upload the copies. The mark can show their use; it does not prevent it."
        )
    if result.unstamped:
        text = f"No timestamp yet proves the date of {counted(result.unstamped, 'picture')}."
        yield Section("plain", text, command="Before you publish, run: coprguard stamp")
    if result.backup_due and not result.new_key:
        command = f"Run: coprguard key export {backup.suggested_name()}"
        yield Section("warning", "A backup of your keys and ledger is due.", command=command)


def _orphans(result: ProtectResult, place: Place, *, everything: bool) -> Iterator[Section]:
    if new := [place(orphan.path) for orphan in result.orphans if everything or not orphan.known]:
        text = f"Found no original for {_copies(len(new))}. Delete what you no longer want:"
        yield Section("warning", text, new)
    if old := [place(orphan.path) for orphan in result.orphans if orphan.known and not everything]:
        text = f"Still no original for {_copies(len(old))}: {_few(old)}."
        yield Section("plain", text, command="--all lists them." * (len(old) > NAMED_AGAIN))


def _missed(result: ProtectResult, *, everything: bool) -> Iterator[Section]:
    missed = [file for file in result.files if file.is_picture and not file.output]
    if old := [file.path for file in missed if file.known and not everything]:
        text = f"Still not protected: {counted(len(old), 'picture')}: {_few(old)}."
        yield Section("warning", text, command="--all gives the reasons.")
    if new := [file for file in missed if everything or not file.known]:
        yield Section("bad", f"NOT PROTECTED: {counted(len(new), 'picture')}", _reasons(new))


def _reasons(files: list[ProtectedFile]) -> list[str]:
    return [f"{file.path}: {file.reason}" for file in files]


def _copies(count: int) -> str:
    return counted(count, "copy", "copies")


def _few(names: list[str]) -> str:
    rest = len(names) - NAMED_AGAIN
    return _listed(names[:NAMED_AGAIN] + [f"{rest:,} more"] * (rest > 0))


def _listed(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))
