"""Check a model"""

from pathlib import Path

from coprguard_cli.app.calls import Place, Window, action, link, named
from coprguard_cli.app.phrases import for_window, lines, without_p_values
from coprguard_cli.app.screens.pictures import thumbnail
from coprguard_cli.app.tasks import Task, View
from coprguard_cli.choices import DEFAULT_SAMPLES
from coprguard_cli.errors import UsageError
from coprguard_cli.generators.files import HUB_NAMES
from coprguard_cli.jobs.model import audit as job
from coprguard_cli.jobs.model.leads import Leads, leads
from coprguard_cli.jobs.model.result import ModelResult
from coprguard_cli.reports import leads as leads_wording
from coprguard_cli.reports import model as wording
from coprguard_cli.text import printable


@action
def model_leads(window: Window, path: Place) -> View:
    found = leads(path)
    can_be_tested = found.kind != "unknown"
    return {
        "facts": _facts(found),
        "caution": leads_wording.CAUTION,
        "timing": for_window(leads_wording.timing(found)),
        "too_early": found.predates_protection,
        "notes": lines(*found.notes, *([] if can_be_tested else leads_wording.next_steps(found))),
        "can_be_tested": can_be_tested,
        "usual_base": HUB_NAMES[found.family] if found.family and not found.training.base else None,
    }


@action
def audit_model(
    window: Window,
    path: Place,
    base: Place | None = None,
    hub_base: str | None = None,
    originals: Place | None = None,
    samples: int | None = None,
    prompt: str | None = None,
) -> None:
    """A base that was chosen comes before one to download."""
    chosen = base or (hub_base if hub_base in HUB_NAMES.values() else None)
    if chosen is None:
        raise UsageError("Choose the base model first.")
    count = DEFAULT_SAMPLES if samples is None else samples
    options = job.ModelOptions(chosen, originals, [prompt] if prompt else [], count)

    def work(task: Task) -> View:
        task.result = job.audit_model(path, options, task.progress, task.notices.append)
        return _view(task.result)

    window.tasks.start("model", work)


def _view(result: ModelResult) -> View:
    answer = {
        "question": wording.QUESTION,
        "verdict": result.verdict,
        "title": wording.TITLES[result.verdict],
        "sentences": without_p_values(wording.headline(result), *wording.sentences(result)),
    }
    p_value = [] if result.p_value is None else [("p, all paid for", f"{result.p_value:.2g}")]
    proven = [picture.location for picture in result.pictures if picture.proven]
    return {
        "answers": [answer],
        "notes": lines(*result.notes),
        "steps": lines(*wording.next_steps(result)),
        "tests": {"headings": wording.TEST_HEADINGS, "rows": wording.tests(result)},
        "facts": p_value + _facts(result.leads),
        "proven": _tiles(proven if result.verdict == "detected" else []),
        "samples": _tiles(result.sample_paths),
    }


def _tiles(paths: list[Path]) -> list[View]:
    return [named(path) | {"thumbnail": link(thumbnail, path=path)} for path in paths]


def _facts(found: Leads) -> list[tuple[str, str]]:
    return [(label, printable(value)) for label, value in leads_wording.facts(found)]
