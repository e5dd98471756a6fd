"""An artist's whole course, step by step, through the command line, the API and the window.

`art` holds the portfolio, and `posts` reposts of it. Each front yields a step's name and a call.
"""

import shutil
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

from benchmarks.speed.timing import COMMAND, INPUTS, coprguard, start_afresh

PROTECT, AGAIN, RENAMED = "Protect", "Again, unchanged", "Again, after a rename"
STAMP, INDEX = "Timestamp", "The first audit, which indexes"
AUDIT, ZIP = "Audit the reposts", "The same as a ZIP, stated to be generated"
EVIDENCE, VERIFY = "The same with a report and notices", "Verify, with the seed and the originals"
BACK_UP, RESTORE = "Back up, with a passphrase", "Restore on a new computer"
REPAIR = "Check and repair"
PASSPHRASE, THEIRS, OURS = "correct horse", "https://example.org/a", "https://example.org/b"


def course(front, pictures):
    """The seconds of each step."""
    start_afresh()
    shutil.copytree(INPUTS / f"portfolio-{pictures}", "art")
    shutil.copytree(INPUTS / f"posts-{pictures}", "posts")
    shutil.make_archive("posts", "zip", "posts")
    seconds = {}
    for step, call in front():
        if step == RENAMED:
            Path("art/art-00.png").rename("art/renamed.png")
        if step == RESTORE:
            Path("home").rename("old-home")
        start = time.perf_counter()
        call()
        seconds[step] = {"s": round(time.perf_counter() - start, 2)}
    return seconds


def command_line():
    def step(name, line):
        return name, lambda: coprguard(*line.split())

    yield from (step(name, "protect art -o out") for name in (PROTECT, AGAIN, RENAMED))
    yield step(STAMP, "stamp")
    yield step(INDEX, "audit posts/00.jpg")
    yield step(AUDIT, "audit posts")
    yield step(ZIP, "audit posts.zip --generated")
    coprguard("claimant", "--name", "An artist", "--email", "artist@example.org")
    evidence = f"--report report.html --notice notices --url {THEIRS} --work {OURS}"
    yield step(EVIDENCE, f"audit posts {evidence}")
    coprguard("key", "export", "seed.json", "--seed-only")
    yield step(VERIFY, "verify report.html posts --seed seed.json --originals art")
    yield step(BACK_UP, "key export backup --passphrase")
    yield step(RESTORE, "key import backup")
    yield step(REPAIR, "doctor --repair")


def python_api():
    """Imports are not timed. It has no call for a report, so the command line makes that."""
    import coprguard_cli as api

    options, generated = api.ProtectOptions(output="out"), api.AuditOptions(generated=True)
    verifying = api.VerifyOptions(seed="seed.json", originals="art")
    yield from ((name, lambda: api.protect("art", options)) for name in (PROTECT, AGAIN, RENAMED))
    yield STAMP, api.stamp
    yield INDEX, lambda: api.audit("posts/00.jpg")
    yield AUDIT, lambda: api.audit("posts")
    yield ZIP, lambda: api.audit("posts.zip", generated)
    posts = {path.name: path.read_bytes() for path in Path("posts").iterdir()}
    yield "`audit_bytes` of the reposts", lambda: api.audit_bytes(posts)
    original = (INPUTS / "one/0.jpg").read_bytes()
    yield "`protect_bytes` of one more picture", lambda: api.protect_bytes(original)
    coprguard("audit", "posts", "--report", "report.html")
    api.export_seed("seed.json", "report.html")
    yield VERIFY, lambda: api.verify("report.html", "posts", verifying)
    yield BACK_UP, lambda: api.back_up("backup", PASSPHRASE)
    yield RESTORE, lambda: api.restore("backup", PASSPHRASE)


@contextmanager
def served():
    """The address of a window that runs as its own command."""
    with subprocess.Popen([*COMMAND, "app", "--no-browser"], stdout=subprocess.PIPE) as process:
        try:
            yield next(line for line in process.stdout if b"http" in line).decode().strip()
        finally:
            process.terminate()


def window():
    """From the page's request to the server's answer. `browser` times the page itself."""
    from tests.window import Client

    with served() as url:
        parts = urlsplit(url)
        address = SimpleNamespace(host=parts.netloc, secret=parts.path.strip("/"))
        client = Client(SimpleNamespace(address=address))
        client.do("status")

        def task(action, on, **arguments):
            client.do(action, **arguments)
            return client.outcome(on)

        def audit(path, **options):
            return task("audit_images", "images", paths=[path], **options)

        def evidence():
            audit("posts")
            case = {"addresses": [THEIRS], "works": [OURS], "shown": [], "prompts": []}
            details = {"name": "An artist", "email": "artist@example.org"}
            id = client.ended("images")["id"]
            task(
                "make_evidence", "images_evidence", screen="images", id=id, details=details, **case
            )

        for name in (PROTECT, AGAIN, RENAMED):
            yield name, lambda: task("protect", "protect", paths=["art"], output="out")
        yield STAMP, lambda: client.do("stamp", send=True)
        yield INDEX, lambda: audit("posts/00.jpg")
        yield AUDIT, lambda: audit("posts")
        yield ZIP, lambda: audit("posts.zip", generated=True)
        yield EVIDENCE, evidence
        pictures = {path.name: path.read_bytes() for path in Path("art").iterdir()}
        yield "Drop the portfolio", lambda: client.drop(pictures)
        Path("safe").mkdir()
        yield BACK_UP, lambda: client.do("back_up", folder="safe", passphrase=PASSPHRASE)
        backup = str(next(Path("safe").iterdir()))
        yield RESTORE, lambda: client.do("restore", file=backup, passphrase=PASSPHRASE)
        yield REPAIR, lambda: client.do("diagnose", repair=True)
