"""coprguard key"""

import os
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
Name = Annotated[str | None, typer.Argument(help="The key's name. Default: the newest key.")]


def announce(path: Path) -> None:
    """On standard error, so that it is seen beside --json too."""
    say(f"Made your private key: {path}", "bold yellow", errors=True)
    say("Without it your mark cannot be found again. Back it up now:", errors=True)
    say("  coprguard key export my-key-backup.json", errors=True)
    say(errors=True)


@app.command()
def new(
    name: Annotated[str, typer.Argument(help="A name for the key.")] = "default",
    logo: Annotated[
        Path | None, typer.Option(help="A simple picture to use as the watermark image.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Make a key, which protect uses from now on. Audits still try your older keys."""
    from coprguard_cli.keys import keyring, logos
    from coprguard_cli.keys.key import Key

    key = Key.generate(name, logos.from_file(logo) if logo else None)
    announce(keyring.add(key))
    _show(key, as_json=as_json)


@app.command("list")
def list_keys(as_json: options.Json = False) -> None:
    """List your keys, newest first."""
    from coprguard_cli.keys import keyring

    keys = keyring.stored()
    if as_json:
        terminal.print_json({"keys": [_public(key) for key in keys]})
    elif keys:
        rows = [[key.created[:10], key.fingerprint, key.name] for key in keys]
        terminal.table(["Made", "Fingerprint", "Name"], rows)
        say(f"protect uses '{keys[0].name}'; audit tries {counted(len(keys), 'key')}.")
    else:
        say("No keys yet: the first 'coprguard protect' makes one.")


@app.command()
def show(name: Name = None, as_json: options.Json = False) -> None:
    """Show a key's public fingerprint and where the key is kept."""
    from coprguard_cli.keys import keyring

    _show(keyring.select(name)[0], as_json=as_json)


@app.command()
def export(
    file: Annotated[Path, typer.Argument(help="A new file to write.")],
    key: options.KeyName = None,
    passphrase: Annotated[
        bool, typer.Option("--passphrase", help="Ask for a passphrase to lock the backup.")
    ] = False,
    seed_only: Annotated[
        bool, typer.Option("--seed-only", help="For an arbiter: the seed, which cannot sign.")
    ] = False,
) -> None:
    """Back a key up. Example: coprguard key export my-key-backup.json"""
    from coprguard_cli.keys import backups, keyring

    chosen = keyring.select(key)[0]
    if seed_only and passphrase:
        raise UsageError("--passphrase locks a whole backup; it cannot go with --seed-only.")
    if seed_only:
        backups.export_seed(chosen, file)
        say(f"Wrote the seed of '{chosen.name}' to {file}.")
        say("Whoever has it can find, weaken or imitate your mark. Once you hand it over, make")
        say("a key for your future pictures: coprguard key new NAME")
    else:
        backups.export_key(chosen, file, _passphrase(twice=True) if passphrase else None)
        say(f"Backed up '{chosen.name}' to {file}. Keep it private, and off this computer.")


@app.command("import")
def import_key(
    file: Annotated[Path, typer.Argument(help="A backup made by 'key export'.")],
    name: Annotated[str | None, typer.Option(help="Store it under this name.")] = None,
) -> None:
    """Restore a key from a backup."""
    from coprguard_cli.keys import backups, keyring

    key = keyring.restore(backups.read_key(file, lambda: _passphrase(twice=False)), name)
    say(f"The key '{key.name}' is ready, with the fingerprint {key.fingerprint}.")
    if (newest := keyring.stored()[0]).fingerprint != key.fingerprint:
        say(f"Audits try it too. protect goes on using your newest key, '{newest.name}'.")


def _passphrase(*, twice: bool) -> str:
    return os.environ.get("COPRGUARD_PASSPHRASE") or str(
        typer.prompt("Passphrase", hide_input=True, confirmation_prompt=twice, err=True)
    )


def _public(key: "Key") -> dict[str, Any]:
    from coprguard_cli.keys import keyring

    public = {"name": key.name, "fingerprint": key.fingerprint, "created": key.created}
    return public | {"signer": key.signer, "file": keyring.path_of(key.name)}


def _show(key: "Key", *, as_json: bool) -> None:
    public = _public(key)
    if as_json:
        terminal.print_json(public)
    else:
        say(f"Key:          {key.name}, made {key.created[:10]}")
        say(f"Fingerprint:  {key.fingerprint} (safe to publish)")
        say(f"Private file: {public['file']}")
