"""coprguard claimant"""

from dataclasses import asdict
from typing import Annotated

import typer

from coprguard_cli.commands import options, terminal
from coprguard_cli.commands.terminal import say


def claimant(
    name: Annotated[str | None, typer.Option(help="Your name or pen name.")] = None,
    email: Annotated[str | None, typer.Option(help="Where a moderator can reach you.")] = None,
    website: Annotated[str | None, typer.Option(help="Your portfolio or profile.")] = None,
    legal_name: Annotated[
        str | None, typer.Option(help="If --name is a pen name. Only for DMCA notices.")
    ] = None,
    address: Annotated[str | None, typer.Option(help="Postal. Only for DMCA notices.")] = None,
    phone: Annotated[str | None, typer.Option(help="Only for DMCA notices.")] = None,
    forget: Annotated[bool, typer.Option("--forget", help="Remove all of them.")] = False,
    as_json: options.Json = False,
) -> None:
    """Set or show the name and contact that go into your reports and notices.

    They stay on this computer until you hand a report on. An empty value removes one.

    Example: coprguard claimant --name "Your Name" --email you@example.org
    """
    from coprguard_cli.keys import claimant as stored

    given = {"name": name, "email": email, "website": website}
    given |= {"legal_name": legal_name, "address": address, "phone": phone}
    changes = {field: text for field, text in given.items() if text is not None}
    if forget:
        stored.path().unlink(missing_ok=True)
    details = stored.update(**changes) if changes else stored.load()
    if as_json:
        terminal.print_json(asdict(details))
    elif details == stored.Claimant():
        say("No details are stored, so your reports name nobody.")
        say('To add them: coprguard claimant --name "Your Name" --email you@example.org')
    else:
        rows = [
            [
                field.replace("_", " ").capitalize(),
                "reports and notices" if field in details.public else "DMCA notices only",
                text or "(not given)",
            ]
            for field, text in asdict(details).items()
        ]
        terminal.table(["Detail", "Appears in", "Value"], rows)
