"""coprguard app"""

import signal
import threading
from typing import Annotated

import typer

from coprguard_cli.commands.terminal import say


def app(
    browser: Annotated[
        bool, typer.Option(help="Open the window, or only print its address.")
    ] = True,
    port: Annotated[
        int | None,
        typer.Option(min=1, max=65535, metavar="N", help="Listen here. Default: any free port."),
    ] = None,
    shortcut: Annotated[
        bool, typer.Option("--shortcut", help="Put a launcher on the desktop, and stop.")
    ] = False,
) -> None:
    """Open a window in your browser that does it all without commands.

    It runs on this computer alone. Example: coprguard app
    """
    if shortcut:
        from coprguard_cli.app.shortcut import install

        say(f"The launcher is on your desktop: {install()}")
        return
    import webbrowser

    from coprguard_cli.app.server import Server

    server = Server(port or 0)
    say("coprguard's window is at this address, which is for you alone:")
    typer.echo(server.address.url)  # whole, however narrow the terminal
    say("Keep this open while you use it. To stop, press Ctrl-C here, or Quit in the window.")
    if browser:  # on a thread, since some browsers return only when they close
        url = server.address.one_time_url()
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
    # Closing the terminal is the usual way to stop, and should tidy up as Quit does.
    endings = [number for number in signal.Signals if number.name in ("SIGHUP", "SIGTERM")]
    usual = {number: signal.signal(number, lambda *_: server.stop()) for number in endings}
    try:
        server.run()
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
