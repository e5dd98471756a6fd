"""The signed report: a page for a moderator, with the statistics after it for an expert."""

from coprguard_cli.jobs.audit.result import AuditResult
from coprguard_cli.keys import sealing
from coprguard_cli.keys.key import Seed
from coprguard_cli.mark.versions import CURRENT
from coprguard_cli.reports import charts, leads, pages, stamp_words
from coprguard_cli.reports.evidence import comparisons
from coprguard_cli.reports.evidence.dossier import Dossier
from coprguard_cli.statistics import agreement
from coprguard_cli.text import counted

DECOYS = 999
MOST_COMPARISONS = 100
"""Keeps a report small enough to email. Any further ones are listed, and are among the notice's."""


def render(dossier: Dossier) -> bytes:
    result = dossier.result
    dossier.record["weights"] = CURRENT.networks("cpu").card["sha256"]
    values: dict[str, object]
    if isinstance(result, AuditResult):
        template, values = "report-images.html", {"decoys": _decoys(result)}
    else:
        template, values = "report-model.html", {"facts": leads.facts(result.leads)}
    page = pages.render(
        template,
        dossier=dossier,
        result=result,
        record=dossier.record,
        stamped=dossier.stamped,
        most_comparisons=MOST_COMPARISONS,
        inline=comparisons.inline,
        day=stamp_words.day,
        minute=stamp_words.minute,
        counted=counted,
        **values,
    )
    return sealing.seal(page, result.key)


def _decoys(result: AuditResult) -> dict[str, object] | None:
    """A chart of the key among keys that marked nothing. Only for detected training."""
    training = result.training
    if not training or training.verdict != "detected" or training.from_memory:
        return None
    assert training.pooled is not None
    seeds = [training.key.seed, *(Seed.public(f"decoy {number}") for number in range(DECOYS))]
    own, *others = (
        agreement.z_scores(CURRENT, training.pooled, agreement.stacked(CURRENT, seeds))
        .max(axis=0)
        .tolist()
    )
    ahead = sum(z >= own for z in others)
    return {"count": DECOYS, "ahead": ahead, "chart": charts.histogram(others, own)}
