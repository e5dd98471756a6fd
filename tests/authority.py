"""A timestamp authority on the loopback address, answered by `openssl ts`."""

import shutil
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

CONFIG = """
[req]
distinguished_name = empty
[empty]
[root]
basicConstraints = critical, CA:TRUE
keyUsage = critical, keyCertSign
[leaf]
keyUsage = critical, digitalSignature
extendedKeyUsage = critical, timeStamping
[tsa]
default_tsa = usual
[usual]
serial = serial
signer_digest = sha256
default_policy = 1.2.3.4
digests = sha256
ess_cert_id_alg = sha256
[refusing]
serial = serial
signer_digest = sha256
default_policy = 1.2.3.4
digests = sha512
"""
NEW_KEY = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -config openssl.cnf"


class Authority:
    """Its replies carry its own root. `answer` takes a query to a status and a body."""

    def __init__(self, folder):
        self.folder, self.root, self.requests = folder, folder / "root.pem", []
        self.answer = lambda query: (200, self.reply(query))
        (folder / "openssl.cnf").write_text(CONFIG)
        self.openssl(
            f"req -x509 {NEW_KEY} -extensions root -subj /CN=Root -keyout root.key -out root.pem"
        )
        self.openssl(f"req {NEW_KEY} -subj /CN=Loopback -keyout leaf.key -out leaf.csr")
        self.openssl(
            "x509 -req -in leaf.csr -CA root.pem -CAkey root.key -set_serial 2 "
            "-extfile openssl.cnf -extensions leaf -out leaf.pem"
        )

    def openssl(self, arguments):
        command = ["openssl", *arguments.split()]
        return subprocess.run(command, cwd=self.folder, check=True, capture_output=True).stdout

    def reply(self, query, section="usual"):
        (self.folder / "query.tsq").write_bytes(query)
        return self.openssl(
            f"ts -reply -config openssl.cnf -section {section} -queryfile query.tsq "
            "-signer leaf.pem -inkey leaf.key -chain root.pem"
        )


@contextmanager
def serving(folder):
    if not shutil.which("openssl"):
        pytest.skip("no openssl on PATH")
    folder.mkdir()
    authority = Authority(folder)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            query = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            authority.requests.append(query)
            if answer := authority.answer(query):
                self.send_response(answer[0])
                self.send_header("Location", "/elsewhere")
                self.end_headers()
                self.wfile.write(answer[1])

        def do_GET(self):
            self.do_POST()

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        authority.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield authority
        finally:
            server.shutdown()


@pytest.fixture
def authority(tmp_path, monkeypatch):
    """Stands in for the default authority, so that no test can reach a public one."""
    with serving(tmp_path / "authority") as running:
        monkeypatch.setenv("COPRGUARD_AUTHORITY", running.url)
        monkeypatch.setenv("no_proxy", "*")
        yield running
