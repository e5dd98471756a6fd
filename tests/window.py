"""A window that a test starts for itself, on the loopback address."""

import http.client
import json
import threading
import time
from dataclasses import dataclass
from urllib.parse import quote

import platformdirs
import pytest

from coprguard_cli.app.server import Server


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Client:
    def __init__(self, server):
        self.server, self.address = server, server.address

    def send(self, method, path, body=None, **headers):
        """A `path` that does not start with a slash goes below the secret."""
        connection = http.client.HTTPConnection(self.address.host, timeout=60)
        path = path if path.startswith("/") else f"/{self.address.secret}/{path}"
        connection.request(method, path, body, headers)
        response = connection.getresponse()
        reply = Reply(response.status, response.headers, response.read())
        connection.close()
        return reply

    def attempt(self, action, /, **arguments):
        return self.send("POST", f"do/{action}", json.dumps(arguments))

    def do(self, action, /, **arguments):
        reply = self.attempt(action, **arguments)
        assert reply.status == 200, reply.body
        return reply.json

    def put(self, drop, name, data):
        return self.send("PUT", f"drop/{drop}?name={quote(name)}", data)

    def drop(self, files):
        drop = self.do("begin_drop", files=len(files), size=sum(map(len, files.values())))
        assert {self.put(drop, name, data).status for name, data in files.items()} == {200}
        return [root["path"] for root in self.do("end_drop", id=drop)]

    def ended(self, screen):
        while (task := self.do("status")["tasks"][screen])["state"] in ("running", "cancelling"):
            time.sleep(0.05)
        return task

    def outcome(self, screen):
        task = self.ended(screen)
        assert task["state"] == "done", task
        return self.do("outcome", screen=screen, id=task["id"])


@pytest.fixture
def window(tmp_path, monkeypatch):
    (tmp_path / "Pictures").mkdir()
    monkeypatch.setattr(platformdirs, "user_pictures_path", lambda: tmp_path / "Pictures")
    server = Server()
    thread = threading.Thread(target=server.run)
    thread.start()
    yield Client(server)
    server.stop()
    thread.join()
