"""The calls behind each screen. Each runs a job, and lays its result and words out for the page."""

from coprguard_cli.app.screens import (
    evidence,
    files,
    images,
    keys,
    library,
    model,
    pictures,
    protect,
    work,
)

__all__ = ["evidence", "files", "images", "keys", "library", "model", "pictures", "protect", "work"]
