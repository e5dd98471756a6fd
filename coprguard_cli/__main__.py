"""Lets `python -m coprguard_cli` and `accelerate launch -m coprguard_cli` run the command."""

from coprguard_cli.commands.main import main

main()
