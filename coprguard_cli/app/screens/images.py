"""Check images"""

from dataclasses import asdict
from typing import Annotated

from pydantic import Field
from starlette.responses import Response

from coprguard_cli.app.calls import Place, Window, action, link, resource
from coprguard_cli.app.phrases import lines, without_p_values
from coprguard_cli.app.screens.pictures import reference, thumbnail_of
from coprguard_cli.app.tasks import Task, View
from coprguard_cli.errors import UsageError
from coprguard_cli.generators.files import is_model
from coprguard_cli.jobs.audit import AuditOptions, AuditResult, audit
from coprguard_cli.jobs.audit.result import AuditedFile
from coprguard_cli.reports import wording
from coprguard_cli.text import printable


@action
def audit_images(
    window: Window,
    paths: Annotated[list[Place], Field(min_length=1)],
    baseline: Place | None = None,
    generated: bool = False,
) -> None:
    if any(map(is_model, paths)):
        raise UsageError("That is a model, not images: take it to 'Check a model'.")

    def work(task: Task) -> View:
        options = AuditOptions(baseline=baseline, generated=generated)
        task.result = audit(paths, options, task.progress)
        return _view(task.result, task.id)

    window.tasks.start("images", work)


@resource
def audited(window: Window, id: str, number: int) -> Response:
    return thumbnail_of(window.tasks.get("images", id).result.scored[number].source)


def _view(result: AuditResult, id: str) -> View:
    answers = [
        asdict(answer) | {"sentences": without_p_values(answer.headline, *answer.sentences)}
        for answer in wording.answers(result)
    ]
    tests = {"Training": result.training, "Reposts": result.reposts}
    p_values = [f"{name}: p = {test.p_value:.2g}." for name, test in tests.items() if test]
    unread = [f"{f.path}: {f.reason}" for f in result.files if f.reason and f.is_picture]
    return {
        "answers": answers,
        "notes": lines(*result.notes),
        "steps": lines(*wording.next_steps(result)),
        "left_out": lines(*unread),
        "figures": lines(*p_values, *wording.figures(result)),
        "images": [_tile(file, id, number) for number, file in enumerate(result.scored)],
    }


def _tile(file: AuditedFile, id: str, number: int) -> View:
    return {
        "name": printable(file.path),
        "thumbnail": link(audited, id=id, number=number),
        "is_repost": file.status == "copy",
        "detail": wording.mark_in(file).capitalize() if file.status == "copy" else None,
        "copy_of": file.copy_of and printable(file.copy_of),
        "original": link(reference, sha256=file.originals[0]) if file.originals else None,
        "row": [f"{file.score:.4f}", f"{file.p_value:.2g}", "yes" if file.flagged else ""],
    }
