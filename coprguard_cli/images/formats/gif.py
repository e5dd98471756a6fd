"""GIF. It is read only: a mark needs more colours, so the copy is a PNG."""

from coprguard_cli.images.formats import pillow
from coprguard_cli.images.metadata.credits import Blocks
from coprguard_cli.images.picture import Picture


def size(data: bytes) -> tuple[int, int]:
    return pillow.opened(data, "GIF").size


def decode(data: bytes) -> Picture:
    image = pillow.opened(data, "GIF")
    comment = image.info.get("comment", b"").decode("utf-8", "surrogateescape")
    return Picture(
        *pillow.pixels(image),
        "PNG",
        blocks=Blocks(text=[("Comment", comment)]),
        first_of="frames" if getattr(image, "is_animated", False) else None,
    )
