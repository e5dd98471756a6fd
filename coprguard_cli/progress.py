"""How long jobs tell a caller where they are, without printing."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with the name of a stage, the units done and the units in all."""


def silent(stage: str, done: int, total: int) -> None:
    """Ignore progress."""
