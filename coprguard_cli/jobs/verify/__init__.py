"""Checks a report against its signature and its images; with the seed, recomputes its claims."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from coprguard_cli.errors import CoprGuardError
from coprguard_cli.images import find
from coprguard_cli.jobs import stamp
from coprguard_cli.jobs.audit import read
from coprguard_cli.jobs.model import verify as of_model
from coprguard_cli.jobs.model.examine import Announce
from coprguard_cli.jobs.verify import files
from coprguard_cli.jobs.verify.claims import Claims
from coprguard_cli.jobs.verify.formats import Record
from coprguard_cli.jobs.verify.originals import OriginalsFolder
from coprguard_cli.keys import exports, sealing
from coprguard_cli.keys.key import Seed
from coprguard_cli.mark.versions import VERSIONS
from coprguard_cli.progress import Progress, silent
from coprguard_cli.stamps.proofs import StampCheck


@dataclass(frozen=True)
class VerifyOptions:
    seed: find.PathLike | None = None
    """The key's seed file, to recompute the verdict."""
    baseline: find.PathLike | None = None
    """The baseline, if the audit used one."""
    originals: find.PathLike | None = None
    """The artist's originals, to recompute what only they can show of a repost."""
    trust: find.PathLike | None = None
    """A root certificate to trust for the timestamp, besides the public ones."""
    base: find.PathLike | None = None
    """For a report about a model file, the base with which to repeat its tests."""


@dataclass(frozen=True)
class Verification:
    key: str
    verdict: str
    p_value: float | None
    subject: str
    images: int
    extra: list[str]
    """Files in the folder that the report does not cover."""
    signers_word: list[str]
    """What the verdict assumes, and only the signer can know."""
    stamp: StampCheck
    claimant: str = ""
    """The name that the signer gave."""
    addresses: list[str] = field(default_factory=list)
    """Where the signer says that the suspect is."""
    copies: Record | None = None
    """The report's answer about reposts, if `verdict` is about something else."""
    recomputed: bool = False
    p_value_with_copies: float | None = None
    """Of the whole set, with the images that the report sets aside as reposts."""
    unconfirmed: list[str] = field(default_factory=list)
    """Reposts whose mark the report claims, but which this seed and these files do not show."""


def verify(
    report: find.PathLike,
    images: find.PathLike | Iterable[find.PathLike],
    options: VerifyOptions | None = None,
    progress: Progress = silent,
    announce: Announce | None = None,
) -> Verification:
    """Raises CoprGuardError at the first check that fails. `images` may be a model file."""
    record = sealing.open_sealed(Path(report).read_bytes())
    try:
        roots, options = find.as_paths(images), options or VerifyOptions()
        if record["subject"] == "model":
            return _verify_model(record, roots, options, progress, announce)
        return _verify(record, roots, options, progress)
    except (KeyError, TypeError, AttributeError) as error:
        raise CoprGuardError("The report is signed, but its figures are not an audit's.") from error


def seed_for(record: Record, path: find.PathLike) -> Seed:
    """Read a seed, and check that it is the report's."""
    seed = exports.read_seed(Path(path))
    if seed.commitment != record["commitment"]:
        raise CoprGuardError(f"This seed does not belong to the report's key, {record['key']}.")
    return seed


def _verify(
    record: Record, roots: list[Path], options: VerifyOptions, progress: Progress
) -> Verification:
    present = files.check(record["files"], roots, "image")
    base_rows = record["baseline"]["files"] if record["baseline"] else []
    if base_rows and options.baseline:
        files.check(base_rows, find.as_paths(options.baseline), "baseline image")
    result = replace(_stated(record, options), images=present.images, extra=present.extra)
    if options.seed is None:
        return result

    seed, version = seed_for(record, options.seed), VERSIONS.get(record["mark_version"])
    if version is None:
        raise CoprGuardError("This report is about a newer version of the mark: upgrade coprguard.")
    base = []
    if base_rows:
        if not options.baseline:
            raise CoprGuardError("This audit used a baseline: pass its folder with --baseline.")
        base = _in_order(base_rows, read.read(options.baseline, version, "auto", progress))
    originals = None
    if options.originals:
        originals = OriginalsFolder(Path(options.originals), record.get("shapes", {}), progress)
    images = _in_order(record["files"], read.read(roots, version, "auto", progress, originals))
    checked = Claims(record, version, seed, images, base).check()
    return replace(
        result,
        recomputed=True,
        p_value_with_copies=checked.p_value_with_copies,
        unconfirmed=checked.unconfirmed,
    )


def _verify_model(
    record: Record,
    roots: list[Path],
    options: VerifyOptions,
    progress: Progress,
    announce: Announce | None,
) -> Verification:
    model, result = of_model.check_file(record, roots), _stated(record, options)
    if options.seed is None:
        return result
    seed, base = seed_for(record, options.seed), str(options.base or "")
    folder = Path(options.originals) if options.originals else None
    unproven = of_model.repeat(record, model, seed, base, folder, progress, announce)
    return replace(result, recomputed=True, unconfirmed=unproven)


def _stated(record: Record, options: VerifyOptions) -> Verification:
    """What the report says, with its timestamps checked."""
    copies, rows = record.get("copies", {}), record.get("files", ())
    return Verification(
        key=record["key"],
        verdict=record["verdict"],
        p_value=record["p_value"],
        subject=record["subject"],
        images=0,
        extra=[],
        signers_word=_signers_word(record),
        stamp=stamp.check(record, Path(options.trust) if options.trust else None),
        claimant=record.get("claimant", {}).get("name", ""),
        addresses=record.get("case", {}).get("addresses", [])
        + [url for row in rows for url in row.get("urls", ())],
        copies=copies if copies.get("verdict") and record["subject"] != "copies" else None,
    )


def _in_order(rows: list[Record], entries: list[read.Entry]) -> list[read.ReadImage]:
    """An image for each of the report's rows."""
    by_hash = {image.sha256: image for image in read.images_in(entries)}
    audited = [row for row in rows if row["sha256"]]
    if unread := [row["path"] for row in audited if row["sha256"] not in by_hash]:
        raise CoprGuardError(f"The audited file {unread[0]} cannot be read as an image here.")
    return [by_hash[row["sha256"]] for row in audited]


def _signers_word(record: Record) -> list[str]:
    assumed = [f"the number of keys tried, {record['keys_tried']}"]
    if record["subject"] == "model":
        assumed.append(f"that {record['base']['name']} is the model's own base, unaltered")
        assumed.append("that the originals and the prompts were not chosen by trials elsewhere")
    if training := record.get("training"):
        assumed.append("that the images were not chosen by their scores on another computer")
        if training["generated"]:
            assumed.append("that a generator made all the images, from text alone")
    return assumed
