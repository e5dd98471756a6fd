"""Keeps the window to the person who started it.

Any web page that they visit, and any other account on the computer, can reach a loopback port.
"""

import secrets
from dataclasses import dataclass, field

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK = "127.0.0.1"
REFUSAL = "This is not the window's address. Open the one that 'coprguard app' printed."
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",  # unmarked originals stay out of the browser's cache on disk
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@dataclass
class Address:
    """The secret is in the path, since a cookie would go to every other port of the computer."""

    port: int
    secret: str = field(default_factory=lambda: secrets.token_urlsafe(24), repr=False)
    ticket: str | None = field(default=None, repr=False)

    @property
    def host(self) -> str:
        return f"{LOOPBACK}:{self.port}"

    @property
    def url(self) -> str:
        return f"http://{self.host}/{self.secret}/"

    def one_time_url(self) -> str:
        """Leads to `url` once. For starting a browser, whose arguments other accounts can read."""
        self.ticket = secrets.token_urlsafe(24)
        return f"http://{self.host}/{self.ticket}/"


class Guard:
    """Refuses a request without the secret, or with another Host or Origin, before its body."""

    def __init__(self, app: ASGIApp, address: Address) -> None:
        self._app, self._address = app, address

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        await (self._own_answer(scope) or self._app)(scope, receive, send_with_headers)

    def _own_answer(self, scope: Scope) -> Response | None:
        address, headers = self._address, Headers(scope=scope)
        origin = f"http://{address.host}"
        if headers.getlist("host") == [address.host] and headers.get("origin", origin) == origin:
            given = scope["path"].removeprefix("/").partition("/")[0].encode()
            if secrets.compare_digest(given, address.secret.encode()):
                return None
            if address.ticket and secrets.compare_digest(given, address.ticket.encode()):
                address.ticket = None
                return RedirectResponse(address.url, 303)
        return PlainTextResponse(REFUSAL, 403)
