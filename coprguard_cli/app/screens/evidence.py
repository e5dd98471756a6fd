"""The report and the notice, which follow a check of images or of a model."""

import io
import zipfile
from dataclasses import asdict
from typing import Literal

from starlette.responses import Response

from coprguard_cli.app.calls import Place, Window, action, download, link, resource
from coprguard_cli.app.phrases import lines
from coprguard_cli.app.tasks import FOLLOWS, Screen, Task, View
from coprguard_cli.errors import UsageError
from coprguard_cli.keys import claimant
from coprguard_cli.reports import evidence

ARCHIVE = "evidence.zip"


@action
def details(window: Window) -> View:
    return asdict(claimant.load())


@action
def make_evidence(
    window: Window,
    screen: Literal["images", "model"],
    id: str,
    details: claimant.Claimant,
    addresses: list[str],
    works: list[str],
    shown: list[Place],
    prompts: list[str],
) -> None:
    result = window.tasks.get(screen, id).result
    case = evidence.Case(addresses, [*works, *map(str, shown)], prompts)
    if details != claimant.load():
        claimant.update(**asdict(details))
    evidence.check(case)

    def work(task: Task) -> View:
        task.result = evidence.build(result, case, task.progress)
        return _view(task.result, FOLLOWS[screen], task.id)

    window.tasks.start(FOLLOWS[screen], work)


@resource
def evidence_file(window: Window, screen: Screen, id: str, name: str) -> Response:
    files = window.tasks.get(screen, id).result.files()
    if name == ARCHIVE:
        return download(_zipped(files), name)
    if name not in files:
        raise UsageError(f"The evidence has no file named {name}.")
    if name.endswith(".jpg"):
        return Response(files[name], media_type="image/jpeg")
    return download(files[name], name)


def _zipped(files: dict[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def _view(made: evidence.Evidence, screen: Screen, id: str) -> View:
    def address(name: str) -> str:
        return link(evidence_file, screen=screen, id=id, name=name)

    return {
        "report": address(evidence.REPORT),
        "archive": address(ARCHIVE) if made.notices else None,
        "advice": made.why_no_notice or evidence.BEFORE_SENDING,
        "notes": lines(*made.notes),
        "notices": [{"name": name, "text": text} for name, text in made.notices.items()],
        "comparisons": [{"name": name, "thumbnail": address(name)} for name in made.comparisons],
    }
