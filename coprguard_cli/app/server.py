"""Serves the page on the loopback address, and hands its requests to the screens' functions."""

import json
import socket
from collections.abc import Awaitable, Callable
from importlib import resources
from pathlib import PurePath
from typing import Any

import uvicorn
from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Mount, Route

from coprguard_cli.app import calls, screens  # noqa: F401 (the screens register their calls)
from coprguard_cli.app.drops import TooLargeError
from coprguard_cli.app.guard import LOOPBACK, Address, Guard
from coprguard_cli.app.tasks import explain
from coprguard_cli.errors import CoprGuardError, UsageError

MOST_JSON_BYTES = 4_000_000
# Stated here, since Windows' registry often calls a script plain text, which browsers refuse.
MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
Handler = Callable[[Request], Awaitable[Any]]


class Server:
    """Listens from the moment it is made, so a browser may be started before `run`."""

    def __init__(self, port: int = 0) -> None:
        try:
            self._socket = socket.create_server((LOOPBACK, port))
        except OSError as error:
            raise CoprGuardError(
                f"Port {port} is in use or not allowed: leave out --port."
            ) from error
        self.address = Address(self._socket.getsockname()[1])
        self.window = calls.Window()
        routes = [
            Route("/do/{name}", _answering(self._act), methods=["POST"]),
            Route("/get/{name}", _answering(self._get)),
            Route("/drop/{id}", _answering(self._receive), methods=["PUT"]),
            Route("/quit", _answering(self._quit), methods=["POST"]),
            Route("/{name:path}", _answering(_page)),
        ]
        app = Starlette(routes=[Mount(f"/{self.address.secret}", routes=routes)])
        config = uvicorn.Config(
            Guard(app, self.address),
            loop="asyncio",
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="error",  # a log of requests would hold the secret
            proxy_headers=False,
            timeout_graceful_shutdown=3,
        )
        self._server = uvicorn.Server(config)

    def run(self) -> None:
        """Serve until `stop`, the page's Quit or Ctrl-C. Then cancel what is running."""
        try:
            self._server.run([self._socket])
        finally:
            self._socket.close()
            self.window.close()

    def stop(self) -> None:
        self._server.should_exit = True

    async def _quit(self, request: Request) -> None:
        self.stop()

    async def _act(self, request: Request) -> Any:
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > MOST_JSON_BYTES:
                raise TooLargeError("Too many things were chosen at once: choose their folder.")
        try:
            arguments = dict(json.loads(body))
        except (ValueError, TypeError) as error:
            raise UsageError("The request is not a JSON object.") from error
        return await self._call(calls.ACTIONS, request, arguments)

    async def _get(self, request: Request) -> Any:
        return await self._call(calls.RESOURCES, request, dict(request.query_params))

    async def _call(
        self, table: dict[str, Any], request: Request, arguments: dict[str, Any]
    ) -> Any:
        if (function := table.get(request.path_params["name"])) is None:
            return Response(status_code=404)
        return await run_in_threadpool(lambda: function(self.window, **arguments))

    async def _receive(self, request: Request) -> None:
        name = request.query_params.get("name", "")
        await self.window.drops.receive(request.path_params["id"], name, request.stream())


async def _page(request: Request) -> Response:
    name = request.path_params["name"] or "index.html"
    for file in (resources.files("coprguard_cli.app") / "page").iterdir():
        if file.name == name:
            return Response(file.read_bytes(), media_type=MEDIA_TYPES[PurePath(name).suffix])
    return Response(status_code=404)


def _answering(handler: Handler) -> Handler:
    """Sends what `handler` returns as JSON, unless it is a response; a failure as a sentence."""

    async def answer(request: Request) -> Response:
        try:
            result = await handler(request)
            return result if isinstance(result, Response) else _json(result)
        except ClientDisconnect:
            return Response(status_code=400)
        except ValidationError as error:
            first = error.errors()[0]  # without the value, which may be a passphrase
            return _json({"error": f"{'.'.join(map(str, first['loc']))}: {first['msg']}."}, 400)
        except Exception as error:
            status = 400 if isinstance(error, CoprGuardError | OSError) else 500
            return _json(
                {"error": explain(error)}, 413 if isinstance(error, TooLargeError) else status
            )

    return answer


def _json(content: object, status: int = 200) -> Response:
    return Response(json.dumps(content, allow_nan=False), status, media_type="application/json")
