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
from coprguard_cli.jobs.verify.claims import ASK_FOR_ORIGINALS, Claims
from coprguard_cli.jobs.verify.formats import Record
from coprguard_cli.jobs.verify.originals import OriginalsFolder
from coprguard_cli.keys import exports, sealing
from coprguard_cli.keys.key import Seed
from coprguard_cli.mark.versions import VERSIONS
from coprguard_cli.progress import Progress, silent
from coprguard_cli.stamps.proofs import StampCheck
from coprguard_cli.text import counted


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
    """The report's answer about reposts, if it has one."""
    recomputed: bool = False
    p_value_with_copies: float | None = None
    """Of the whole set, with the images that the report sets aside as reposts."""
    unconfirmed: list[str] = field(default_factory=list)
    """The reposts, or a model's pictures, whose mark is claimed but was not found again."""


class UnconfirmedError(CoprGuardError):
    """Nothing in the report was found to be false, but a part of it could not be confirmed."""

    def __init__(self, message: str, verification: Verification) -> None:
        super().__init__(message)
        self.verification = verification


def verify(
    report: find.PathLike,
    images: find.PathLike | Iterable[find.PathLike],
    options: VerifyOptions | None = None,
    progress: Progress = silent,
    announce: Announce | None = None,
) -> Verification:
    """Check a report against what it audited: images, or a model file.

    Raises CoprGuardError at the first check that fails, so a result means that all have passed.
    """
    record = sealing.open_sealed(Path(report).read_bytes())
    try:
        roots, options = find.as_paths(images), options or VerifyOptions()
        if record["subject"] == "model":
            result = _verify_model(record, roots, options, progress, announce)
        else:
            result = _verify_images(record, roots, options, progress)
    except (KeyError, TypeError, AttributeError) as error:
        raise CoprGuardError("The report is signed, but its figures are not an audit's.") from error
    if gaps := _gaps(result, options):
        raise UnconfirmedError(f"The report is NOT confirmed. {' '.join(gaps)}", result)
    return result


def _gaps(result: Verification, options: VerifyOptions) -> list[str]:
    """A sentence for each thing that the report asserts and the check could not confirm."""
    gaps = []
    if result.stamp.status == "untrusted":
        gaps.append("No trusted root certificate vouches for its timestamp.")
    if result.unconfirmed:
        pictures = counted(len(result.unconfirmed), "picture")
        gaps.append(f"The mark that it claims was not found again in {pictures}.")
        gaps += [] if options.originals else [ASK_FOR_ORIGINALS]
    return gaps


def _seeds(record: Record, path: find.PathLike) -> dict[str, Seed]:
    """The report's seeds, by their keys' fingerprints. Raises if a finding needs another."""
    owners = {record["key"]: record, **record.get("keys", {})}
    given = {seed.commitment: seed for seed in exports.read_seeds(Path(path))}
    seeds = {key: given[c] for key, owner in owners.items() if (c := owner["commitment"]) in given}
    if missing := [key for key in sealing.keys_of_findings(record) if key not in seeds]:
        raise CoprGuardError(
            f"This seed does not belong to the report's key, {missing[0]}. Ask the artist for the "
            "file that 'coprguard key export --seed-only --report' writes."
        )
    return seeds


def _verify_images(
    record: Record, roots: list[Path], options: VerifyOptions, progress: Progress
) -> Verification:
    present = files.check(record["files"], roots, "image")
    base_rows = record["baseline"]["files"] if record["baseline"] else []
    if base_rows and options.baseline:
        files.check(base_rows, find.as_paths(options.baseline), "baseline image")
    result = replace(_stated(record, options), images=present.images, extra=present.extra)
    if options.seed is None:
        return result

    seeds, version = _seeds(record, options.seed), VERSIONS.get(record["mark_version"])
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
    checked = Claims(record, version, seeds, images, base).check()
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
    seed, base = _seeds(record, options.seed)[record["key"]], str(options.base or "")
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
        copies=copies if copies.get("verdict") else None,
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
    if record["format"] == 1 and record["subject"] == "images":
        assumed.append("that no image is a repost, since one alone can carry a report this old")
    if training := record.get("training"):
        assumed.append("that the images were not chosen by their scores on another computer")
        if training["generated"]:
            assumed.append("that a generator made all the images, from text alone")
    return assumed
