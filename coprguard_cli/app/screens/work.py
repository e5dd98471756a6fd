"""Following, cancelling and putting away long work."""

from coprguard_cli.app.calls import Window, action
from coprguard_cli.app.tasks import Screen, View
from coprguard_cli.jobs import backup


@action
def status(window: Window) -> View:
    tasks = window.tasks.statuses()
    busy = any(task["state"] in ("running", "cancelling") for task in tasks.values())
    # A job may hold the ledger, and progress must not wait for it.
    return {"tasks": tasks, "busy": busy, "backup_due": not busy and backup.is_due()}


@action
def outcome(window: Window, screen: Screen, id: str) -> View | None:
    return window.tasks.get(screen, id).view


@action
def cancel(window: Window, screen: Screen, id: str) -> None:
    window.tasks.get(screen, id).cancel()


@action
def forget(window: Window, screen: Screen, id: str) -> None:
    window.tasks.get(screen, id)
    window.tasks.clear(screen)
