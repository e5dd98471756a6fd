"""coprguard key"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from coprguard_cli.commands import options, terminal
from coprguard_cli.commands.terminal import say
from coprguard_cli.errors import UsageError
from coprguard_cli.text import counted

if TYPE_CHECKING:
    from coprguard_cli.keys.key import Key

app = typer.Typer(help="Make, back up and restore the keys behind your mark.", no_args_is_help=True)


def announce(path: Path) -> None:
    """Tell of a new key. On standard error, so that it is seen beside --json too."""
    from coprguard_cli.jobs import backup

    say(f"Made your private key: {path}", "bold yellow", errors=True)
    say("Without it your mark cannot be found again. Back it up now:", errors=True)
    say(f"  coprguard key export {backup.suggested_name()}", errors=True)
    say(errors=True)


@app.command()
def new(
    name: Annotated[str, typer.Argument(help="A name for the key.")] = "default",
    logo: Annotated[
        Path | None,
        typer.Option(help="The paper's watermark image. It changes no result."),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Make a key, which protect uses from now on. Audits still try your older keys."""
    from coprguard_cli.keys import keyring

    key = keyring.create(name, logo)
    announce(keyring.path_of(key.name))
    _show(key, as_json=as_json)


@app.command()
def use(name: Annotated[str, typer.Argument(help="The key's name or fingerprint.")]) -> None:
    """Choose the key that marks new pictures. Audits try all your keys."""
    from coprguard_cli.keys import keyring

    say(f"'{keyring.use(name).name}' marks your new pictures from now on.")


@app.command("list")
def list_keys(as_json: options.Json = False) -> None:
    """List your keys, newest first."""
    from coprguard_cli.keys import keyring

    keys, choice = keyring.stored(), keyring.current_choice()
    marking = next((k for k in keys if choice and k.fingerprint == choice.fingerprint), None)
    if as_json:
        terminal.print_json({"keys": [_public(key) | {"marks": key is marking} for key in keys]})
    elif keys:
        rows = [[key.created[:10], key.fingerprint, key.name] for key in keys]
        terminal.table(["Made", "Fingerprint", "Name"], rows)
        if marking:
            say(f"protect uses '{marking.name}'; audit tries {counted(len(keys), 'key')}.")
        else:
            say("Choose the key that marks with 'coprguard key use NAME'.")
    elif keyring.is_empty():
        say("No keys yet: the first 'coprguard protect' makes one.")
    for file in keyring.damaged():
        say(file.message, "red", errors=True)


@app.command()
def show(
    name: Annotated[
        str | None, typer.Argument(help="The key's name. Default: the key that marks.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Show a key's public fingerprint and where the key is kept."""
    from coprguard_cli.keys import keyring

    _show(keyring.marking_key(name), as_json=as_json)


@app.command()
def export(
    file: Annotated[Path, typer.Argument(help="A new file to write.")],
    key: Annotated[
        str | None, typer.Option(metavar="NAME", help="Export this key alone, with no ledger.")
    ] = None,
    passphrase: Annotated[
        bool, typer.Option("--passphrase", help="Ask for a passphrase to lock the backup.")
    ] = False,
    seed_only: Annotated[
        bool, typer.Option("--seed-only", help="For an arbiter: the seed, which cannot sign.")
    ] = False,
    report: Annotated[
        Path | None, typer.Option(metavar="F.html", help="With --seed-only: the report to check.")
    ] = None,
) -> None:
    """Back up all your keys and your ledger. Example: coprguard key export backup.json"""
    from coprguard_cli.jobs import backup
    from coprguard_cli.keys import exports, keyring
    from coprguard_cli.reports import key_summary

    if seed_only and passphrase:
        raise UsageError("--passphrase locks a whole backup; it cannot go with --seed-only.")
    if report and not seed_only:
        raise UsageError("--report chooses the seed for an arbiter: add --seed-only.")
    if seed_only:
        disclosed = exports.keys_to_disclose(key, report)
        exports.export_seeds(disclosed, file)
        return _tell(key_summary.seed_exported(disclosed, str(file)))
    chosen = keyring.select(key)[0]
    exports.check_new(file)
    typed = _passphrase(twice=True) if passphrase else None
    if key is not None:
        exports.export_key(chosen, file, typed)
        say(f"Backed up the key '{chosen.name}' alone to {file}. Keep it private.")
        return say("For a backup of all your keys and your ledger, leave out --key.")
    made = backup.write(file, typed)
    return _tell(key_summary.backed_up(made, str(file)), "Not in the backup:", made.problems)


@app.command("import")
def import_key(
    file: Annotated[Path, typer.Argument(help="A backup made by 'key export'.")],
    name: Annotated[str | None, typer.Option(help="Store its marking key under this name.")] = None,
) -> None:
    """Restore a backup, and keep all that is here already."""
    from coprguard_cli.jobs import backup
    from coprguard_cli.reports import key_summary

    result = backup.restore(file, lambda: _passphrase(twice=False), name)
    _tell(key_summary.restored(result), "Not restored:", result.problems)


def _tell(lines: list[str], heading: str = "", problems: Sequence[str] = ()) -> None:
    for line in lines:
        say(line)
    if problems:
        for line in [heading, *problems]:
            say(line, "red", errors=True)
        raise typer.Exit(1)


def _passphrase(*, twice: bool) -> str:
    from coprguard_cli.keys import locks

    try:
        return os.environ.get("COPRGUARD_PASSPHRASE") or str(
            typer.prompt("Passphrase", hide_input=True, confirmation_prompt=twice, err=True)
        )
    except UnicodeError as error:
        raise UsageError(locks.NOT_TEXT) from error


def _public(key: Key) -> dict[str, Any]:
    from coprguard_cli.keys import keyring

    public = {"name": key.name, "fingerprint": key.fingerprint, "created": key.created}
    return public | {"signer": key.signer, "file": keyring.path_of(key.name)}


def _show(key: Key, *, as_json: bool) -> None:
    public = _public(key)
    if as_json:
        terminal.print_json(public)
    else:
        say(f"Key:          {key.name}, made {key.created[:10]}")
        say(f"Fingerprint:  {key.fingerprint} (safe to publish)")
        say(f"Private file: {public['file']}")
