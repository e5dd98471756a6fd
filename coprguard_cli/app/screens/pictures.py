"""Pictures for the page. Each is decoded here and sent as plain pixels, whatever its file holds."""

import io
from functools import lru_cache
from pathlib import Path
from typing import Literal

from PIL import Image
from starlette.responses import Response

from coprguard_cli import workers
from coprguard_cli.app.calls import Place, Window, action, link, resource
from coprguard_cli.app.tasks import View
from coprguard_cli.errors import CoprGuardError
from coprguard_cli.images import batch, find, read
from coprguard_cli.images.picture import Pixels
from coprguard_cli.ledger import references
from coprguard_cli.ledger.database import Ledger
from coprguard_cli.ledger.pictures import Pictures
from coprguard_cli.reports import protect_page

THUMBNAIL_SIDE = 420
"""The longer side, in pixels: twice a tile's, for dense screens."""
CHANGED = "The {} has changed or moved since it was protected: protect its folder again."


@resource
def thumbnail(window: Window, path: Place) -> Response:
    return thumbnail_of(find.Found(path, path.name, path))


@resource
def reference(window: Window, sha256: str) -> Response:
    """The ledger's small picture of an original, which outlasts the file."""
    with Ledger(create=False) as ledger:
        found = references.get(ledger, sha256)
    return _jpeg(_small(found.pixels) if found else None)


def thumbnail_of(source: find.Found) -> Response:
    return _jpeg(_thumbnail(source, source.path.stat().st_mtime_ns))


@action
def compare(window: Window, original: Place, copy: Place) -> View:
    """Where the mark is at its worst, and the addresses of both sides."""
    pair = {"original": original, "copy": copy}
    spot = _comparison(original, copy, _times(original, copy)).spot
    sides = {side: link(compared, side=side, **pair) for side in ("before", "after")}
    return sides | {"spot": [int(value) for value in spot]}


@resource
def compared(
    window: Window, original: Place, copy: Place, side: Literal["before", "after"]
) -> Response:
    """One side, at full size and without loss, so that the only difference is the mark."""
    pixels = getattr(_comparison(original, copy, _times(original, copy)), side)
    return Response(
        _encoded(Image.fromarray(pixels), "PNG", compress_level=0), media_type="image/png"
    )


def _times(original: Path, copy: Path) -> tuple[int, int]:
    for noun, path in (("original", original), ("copy", copy)):
        if not path.is_file():
            raise CoprGuardError(CHANGED.format(noun))
    return original.stat().st_mtime_ns, copy.stat().st_mtime_ns


@lru_cache(1)
def _comparison(original: Path, copy: Path, times: tuple[int, int]) -> protect_page.Comparison:
    """Compare the very files that were protected, as a later edit would pass for the mark."""
    with Ledger(create=False) as ledger:
        records = Pictures(ledger).of_copy(batch.sha256(read.load(copy)))
    if not records:
        raise CoprGuardError(CHANGED.format("copy"))
    if batch.sha256(read.load(original)) not in {record.original_sha256 for record in records}:
        raise CoprGuardError(CHANGED.format("original"))
    return protect_page.compare(original, copy)


@lru_cache(1000)
def _thumbnail(source: find.Found, time: int) -> bytes | None:
    try:
        data = batch.load(source)
        with workers.budget.holding(read.workload(data)):
            return _small(batch.view_of(data, THUMBNAIL_SIDE))
    except Exception:  # the page shows an icon, and the job says what is wrong
        return None


def _small(pixels: Pixels) -> bytes:
    image = Image.fromarray(pixels)
    image.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    return _encoded(image, "JPEG", quality=88)


def _encoded(image: Image.Image, kind: str, **options: int) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def _jpeg(data: bytes | None) -> Response:
    return Response(data, 200 if data else 204, media_type="image/jpeg")
