"""What the HTML pages share: templates that escape everything, and inline images."""

import base64
import io

from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from coprguard_cli.text import printable


def render(template: str, **values: object) -> bytes:
    environment = Environment(
        loader=PackageLoader("coprguard_cli.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["printable"] = printable
    return environment.get_template(template).render(values).encode()


def inline(image: Image.Image, *, exact: bool) -> str:
    buffer, kind = io.BytesIO(), "png" if exact else "jpeg"
    image.save(buffer, kind, compress_level=1, quality=80)
    return f"data:image/{kind};base64,{base64.b64encode(buffer.getvalue()).decode()}"
