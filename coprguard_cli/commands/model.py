"""coprguard audit, when it is given a model file"""

from pathlib import Path

from coprguard_cli.commands import terminal
from coprguard_cli.commands.terminal import say


def show_leads(path: Path, as_json: bool) -> None:
    """Print what a model file says about itself, and how to test it."""
    from coprguard_cli.jobs.model.leads import leads
    from coprguard_cli.reports import leads as wording

    found = leads(path)
    if as_json:
        terminal.print_json(wording.as_record(found))
        return
    first, *rest = map(list, wording.facts(found))
    terminal.table(first, rest)
    say()
    say(wording.CAUTION)
    say(wording.timing(found), "bold yellow" if found.predates_protection else "")
    for note in found.notes:
        say(note, "yellow")
    say()
    say("What to do next:", "bold")
    for step in wording.next_steps(found):
        say(f"- {step}")
