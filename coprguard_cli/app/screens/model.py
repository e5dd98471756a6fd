"""Check a model"""

from coprguard_cli.app.calls import Place, Window, action
from coprguard_cli.app.phrases import for_window, lines
from coprguard_cli.app.tasks import View
from coprguard_cli.generators.files import HUB_NAMES
from coprguard_cli.jobs.model.leads import Leads, leads
from coprguard_cli.reports import leads as leads_wording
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


def _facts(found: Leads) -> list[tuple[str, str]]:
    return [(label, printable(value)) for label, value in leads_wording.facts(found)]
