"""One model of a picture's credits, read from every kind of block and written to each."""

from typing import Any

from coprguard_cli.images.losses import Loss

Removed = Loss


def for_publication(
    blocks: Any, orientation: int, fingerprint: str, *, opt_out: bool
) -> tuple[Any, list[Loss]]:
    """For callers that have not moved to convert.for_copy."""
    from coprguard_cli.images.metadata import publish

    about, removed = publish.credits_of(blocks, opt_out=opt_out)
    return (about,), sorted(removed)
