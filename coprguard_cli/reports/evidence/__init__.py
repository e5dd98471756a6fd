"""Turns an audit into what an artist hands on: a signed report, notices and comparison images."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from coprguard_cli.jobs.audit.result import AuditResult
from coprguard_cli.keys import claimant
from coprguard_cli.ledger.database import Ledger
from coprguard_cli.ledger.pictures import Pictures
from coprguard_cli.progress import Progress, silent
from coprguard_cli.reports.evidence import comparisons, notices, page, works
from coprguard_cli.reports.evidence.case import Case
from coprguard_cli.reports.evidence.dossier import Dossier, gather
from coprguard_cli.text import counted

if TYPE_CHECKING:
    from coprguard_cli.jobs.model.result import ModelResult

__all__ = ["Case", "Evidence", "build", "check"]

REPORT = "report.html"
NO_NOTICE = "There is no notice, as only the verdict 'detected' supports one."
BEFORE_SENDING = (
    "Look through all of it before you send it, and confirm its statements yourself. "
    "It is not legal advice."
)


@dataclass(frozen=True)
class Evidence:
    report: bytes
    notices: dict[str, str]
    """By file name. Empty below the verdict 'detected'."""
    comparisons: dict[str, bytes]
    """JPEG images to attach, by file name."""
    why_no_notice: str | None
    notes: list[str]
    """What the artist could add or should know before sending it."""

    def files(self) -> dict[str, bytes]:
        """All of it, by the names that the notices use."""
        texts = {name: text.encode() for name, text in self.notices.items()}
        return {REPORT: self.report, **texts, **self.comparisons}


def check(case: Case) -> None:
    """Raise now whatever would stop `build`, so that no audit is run in vain."""
    claimant.load()
    case.suspect_addresses()
    if named := [address for address in case.work_addresses() if address.sha256]:
        with Ledger(create=False) as ledger:
            for address in named:
                works.original_of(Pictures(ledger), address)


def build(
    result: AuditResult | ModelResult, case: Case | None = None, progress: Progress = silent
) -> Evidence:
    """Make the report and any notices in memory, with the stored details and timestamps."""
    dossier = gather(result, case or Case(), progress)
    report = page.render(dossier)
    if not dossier.claims:
        return Evidence(report, {}, {}, NO_NOTICE, dossier.notes)
    images = _attachments(dossier)
    texts = notices.write(dossier, [REPORT, *images])
    return Evidence(report, texts, images, None, dossier.notes + _gaps(dossier))


def _attachments(dossier: Dossier) -> dict[str, bytes]:
    images = {
        f"comparison-{repost.number}.jpg": repost.comparison.attachment
        for repost in dossier.reposts
        if repost.comparison and repost.comparison.panels
    }
    if dossier.shown_works or dossier.samples:
        images["overview.jpg"] = comparisons.overview(
            [pixels for _, pixels in dossier.shown_works],
            [pixels for _, pixels in dossier.samples],
            "The claimant's invisible mark was detected in "
            + ("the model" if "model" in dossier.record else "this set of images"),
            ["The evidence is the mark, which cannot be seen, and not any likeness."],
        )
    return images


def _gaps(dossier: Dossier) -> list[str]:
    """What a takedown form will ask for, and the evidence lacks."""
    record, stamped, gaps = dossier.record, dossier.stamped, []
    if not (dossier.claimant.name and dossier.claimant.email):
        gaps.append("It lacks your name or email. Enter them once (coprguard claimant).")
    if not (record["case"]["addresses"] or any(row["urls"] for row in record.get("files", ()))):
        gaps.append("It does not say where you found the suspect. Add its address (--url).")
    if not (record["case"]["works"] or any(work.urls for work in dossier.works)):
        gaps.append("It does not say where you published your work. Add its address (--work).")
    if not dossier.reposts and not dossier.shown_works:
        gaps.append("It shows none of your pictures. Name some that you published (--work FILE).")
    others = sum(not row["marked"] for row in record.get("files", ()))
    if others and not dossier.claims_training:
        gaps.append(
            f"Whoever checks it will also need {counted(others, 'other image')} that you audited. "
            "To keep those to yourself, audit the reposts alone."
        )
    if not stamped.key_time or stamped.stamped_pictures < stamped.pictures:
        gaps.append(
            "Not all of its dates have a timestamp. One made now (coprguard stamp) cannot prove "
            "that you came before this suspect, but will for later ones."
        )
    return gaps
