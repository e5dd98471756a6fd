"""All that a report and its notices may show, gathered once, so that they say the same."""

from contextlib import closing
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from coprguard_cli import workers
from coprguard_cli.errors import CoprGuardError
from coprguard_cli.images import batch, read
from coprguard_cli.images.picture import Pixels
from coprguard_cli.jobs import stamp
from coprguard_cli.jobs.audit.result import AuditedFile, AuditResult
from coprguard_cli.keys import claimant, keyring, sealing
from coprguard_cli.keys.claimant import Claimant
from coprguard_cli.ledger import stamps
from coprguard_cli.ledger.database import Ledger, LedgerError
from coprguard_cli.ledger.pictures import Pictures
from coprguard_cli.progress import Progress
from coprguard_cli.reports.evidence import comparisons, signed, works
from coprguard_cli.reports.evidence.case import Case, urls
from coprguard_cli.reports.evidence.findings import Finding, of_images, of_model
from coprguard_cli.reports.evidence.works import Work
from coprguard_cli.stamps import proofs
from coprguard_cli.statistics.agreement import DETECTED
from coprguard_cli.text import counted

if TYPE_CHECKING:
    from coprguard_cli.jobs.model.result import ModelResult

MOST_WORKS = 12
"""Shown beside a model's images."""


@dataclass(frozen=True)
class Repost:
    """One of the artist's pictures in one suspect image, with its mark detected."""

    number: int
    file: AuditedFile
    urls: list[str]
    work: Work | None
    """None if the ledger does not know the picture."""
    comparison: comparisons.Comparison | None


@dataclass
class Dossier:
    result: AuditResult | ModelResult
    findings: list[Finding]
    record: signed.Record
    claimant: Claimant = field(default_factory=Claimant)
    works: list[Work] = field(default_factory=list)
    reposts: list[Repost] = field(default_factory=list)
    shown_works: list[tuple[Work, Pixels]] = field(default_factory=list)
    singled_out: set[str] = field(default_factory=set)
    """The hashes of the originals that a model is proven to have learned, each by itself."""
    samples: list[tuple[str, Pixels]] = field(default_factory=list)
    """Some of the images in which training was detected, with their names."""
    notes: list[str] = field(default_factory=list)
    """For the artist, and never part of the report."""

    @property
    def claims(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.claim]

    @property
    def claims_training(self) -> bool:
        return any(finding.topic == "training" for finding in self.claims)

    @property
    def stamped(self) -> proofs.StampCheck:
        return proofs.summary(self.record["stamps"], *stamp.relied_on(self.record))

    def stamp_time(self, work: Work) -> str | None:
        return proofs.times(self.record["stamps"], "pictures").get(work.picture)


def gather(result: AuditResult | ModelResult, case: Case, progress: Progress) -> Dossier:
    if isinstance(result, AuditResult):
        dossier = Dossier(result, of_images(result), signed.of_images(result))
    else:
        from coprguard_cli.reports import model

        record = signed.without_advice(model.as_record(result))
        dossier = Dossier(result, of_model(result), record)
    _add_statements(dossier, case)
    _add_ledger(dossier, case)
    if dossier.claims:  # beside a lesser verdict, pictures would suggest what the test does not
        if isinstance(result, AuditResult):
            _add_reposts(dossier, result, progress)
            _add_samples(dossier, result)
        else:
            _add_model_images(dossier, result)
        _add_shown_works(dossier)
    return dossier


def _add_statements(dossier: Dossier, case: Case) -> None:
    """Add who claims, with which keys, and what they state."""
    record, addresses = dossier.record, case.suspect_addresses()
    dossier.claimant, rows = claimant.load(), record.get("files", [])
    for row in rows:
        row["urls"] = urls(addresses, [row["sha256"]])
    audited = {row["sha256"] for row in rows} | {record.get("model", {}).get("sha256")}
    dossier.notes += [
        f"The address of {address.file} was left out, as that file was not audited."
        for address in addresses
        if address.sha256 and address.sha256 not in audited
    ]
    prompts = [*case.prompts, *record.get("prompts", ())]
    record["claimant"] = dossier.claimant.public
    record["case"] = {
        "addresses": urls(addresses, [None, record.get("model", {}).get("sha256")]),
        "works": urls(case.work_addresses()),
        "prompts": list(dict.fromkeys(filter(None, map(str.strip, prompts)))),
    }
    used = {row["key"] for row in rows if row["marked"]}
    others = [key for key in keyring.stored() if key.fingerprint in used]
    record |= sealing.signed_by(dossier.result.key, others)


def _add_ledger(dossier: Dossier, case: Case) -> None:
    """Add the pictures that the findings use, and their timestamps."""
    record, given, kept = dossier.record, case.work_addresses(), []
    try:
        with Ledger(create=False) as ledger:
            used = stamp.pictures_used(record)
            dossier.works = works.collect(Pictures(ledger), used, given, record["key"])
            kept = stamps.stored(ledger)
    except LedgerError as error:
        dossier.notes.append(f"The report lacks your pictures and their dates. {error}")
    listed = {sha256 for work in dossier.works for sha256 in work.hashes}
    dossier.notes += [
        f"{address.file} was left out, as the report's key did not mark it."
        for address in given
        if address.sha256 and address.sha256 not in listed
    ]
    record["works"] = [
        work.picture._asdict() | {"protected": work.protected, "urls": work.urls}
        for work in dossier.works
    ]
    record["stamps"] = proofs.gather(kept, *stamp.relied_on(record))


def _add_reposts(dossier: Dossier, result: AuditResult, progress: Progress) -> None:
    rows = {row["sha256"]: row for row in dossier.record["files"]}
    known = {(work.picture.key, work.picture.original_sha256): work for work in dossier.works}
    files = {file.sha256: file for file in result.copies if file.marked}.values()
    pairs = [
        (file, known.get((file.key or "", original)))
        for file in files
        for original in file.proven or ("",)
    ]

    def compared(numbered: tuple[int, tuple[AuditedFile, Work | None]]) -> Repost:
        number, (file, work) = numbered
        comparison, suspect = None, _suspect(file, comparisons.READ_SIDE_PX)
        if suspect is not None:
            comparison = comparisons.compare(
                work.marked_copy(comparisons.READ_SIDE_PX) if work else None,
                suspect,
                f"Comparison {number}: the claimant's invisible mark was detected in this image",
                f"Suspect's SHA-256: {file.sha256}",
                as_found=set(file.originals) <= set(file.proven),  # another may be unmarked
            )
        return Repost(number, file, rows[file.sha256]["urls"], work, comparison)

    with closing(workers.in_order(compared, enumerate(pairs, 1))) as done:
        for repost in done:
            dossier.reposts.append(repost)
            progress("Comparing", repost.number, len(pairs))
    if lost := sum(
        not (repost.comparison and repost.comparison.paired) for repost in dossier.reposts
    ):
        dossier.notes.append(
            f"{counted(lost, 'comparison lacks', 'comparisons lack')} a picture, as a file has "
            "moved or changed. If it is your protected copy, run protect again, then this audit."
        )


def _add_samples(dossier: Dossier, result: AuditResult) -> None:
    tested = [(file.path, _suspect(file, comparisons.TILE_PX)) for file in signed.samples(result)]
    dossier.samples = [(name, pixels) for name, pixels in tested if pixels is not None]


def _add_model_images(dossier: Dossier, result: ModelResult) -> None:
    dossier.singled_out = {picture.sha256 for picture in result.pictures if picture.proven}
    if result.samples and result.samples.counted and result.samples.p_value <= DETECTED:
        dossier.samples = [
            (f"Sample {number}", comparisons.decoded(read.load(path), comparisons.TILE_PX))
            for number, path in enumerate(result.sample_paths[: signed.MOST_SAMPLES], 1)
            if path.is_file()
        ]


def _add_shown_works(dossier: Dossier) -> None:
    """Add the pictures that the artist named or a test singles out. Others may be unpublished."""
    if not dossier.claims_training:
        return
    compared = {repost.work.number for repost in dossier.reposts if repost.work}
    for work in dossier.works:
        wanted = work.chosen or work.picture.original_sha256 in dossier.singled_out
        if wanted and work.number not in compared and len(dossier.shown_works) < MOST_WORKS:
            pixels = work.marked_copy(comparisons.TILE_PX)
            if pixels is None:
                missing = f"The protected copy of {work.records[0].name} has moved or changed"
                dossier.notes.append(f"{missing}, so it is not shown.")
            else:
                dossier.shown_works.append((work, pixels))


def _suspect(file: AuditedFile, short_side_px: int) -> Pixels | None:
    """An audited image's pixels, or None if its file is gone or has changed."""
    assert file.source is not None
    try:
        data = batch.load(file.source)
    except OSError, CoprGuardError:
        return None
    return comparisons.decoded(data, short_side_px) if batch.sha256(data) == file.sha256 else None
