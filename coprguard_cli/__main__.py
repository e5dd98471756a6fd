"""Starts the command, for `coprguard`, `python -m coprguard_cli` and `accelerate launch`."""

import signal
import sys

INTERRUPTED = 130
"""The status by which shells know a stop by Ctrl-C."""


def main() -> None:
    """Run the command so that Ctrl-C ends it quietly at any moment, even during an import."""
    interrupted = False

    def interrupt(number: int, frame: object) -> None:
        nonlocal interrupted
        interrupted = True
        raise KeyboardInterrupt

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:  # a shell may ignore it
        signal.signal(signal.SIGINT, interrupt)
    try:
        from coprguard_cli.commands import main as command_line

        command_line.main()
    except (KeyboardInterrupt, Exception) as error:
        if interrupted:  # whatever the error: a compiled module reports Ctrl-C as an ImportError
            sys.exit(INTERRUPTED)
        if not isinstance(error, ImportError):
            raise
        from coprguard_cli.commands.main import fail
        from coprguard_cli.errors import explain_import

        fail(explain_import(error), 1)


if __name__ == "__main__":
    main()
