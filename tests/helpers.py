import io
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from coprguard_cli.images import batch
from coprguard_cli.images.drawing import drawn
from coprguard_cli.jobs import marking
from coprguard_cli.keys.key import Key, Seed
from coprguard_cli.mark.versions import CURRENT
from coprguard_cli.statistics import agreement

ROOT = Path(__file__).parent.parent
COMMAND = [sys.executable, "-m", "coprguard_cli"]


def fixed_key(name="default"):
    identity = Seed.public(f"identity {name}").secret
    return Key(name, "2020-01-01T00:00:00+00:00", Seed.public(f"tests {name}"), identity)


@cache
def _painting(number):
    chance = np.random.default_rng(number)
    shapes = cv2.GaussianBlur(drawn(chance, grain=8), (0, 0), 0.8).astype(np.float32)
    light = cv2.resize(
        chance.normal(0, 25, (7, 7)), shapes.shape[:2], interpolation=cv2.INTER_CUBIC
    )
    return Image.fromarray(np.clip(shapes * 0.7 + 40 + light[..., None], 0, 255).astype(np.uint8))


def paint(number=0, size=(384, 288)):
    """A different textured picture for each number."""
    return ImageOps.fit(_painting(number), size)


def folder_of(name, numbers, size=(256, 256)):
    Path(name).mkdir(exist_ok=True)
    for number in numbers:
        paint(number, size).save(f"{name}/{number}.png", compress_level=1)
    return Path(name)


def encoded(image, kind="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def opened(data):
    return Image.open(io.BytesIO(data))


def mark(data, key=None, **recipe):
    return marking.mark(data, key or fixed_key(), marking.Recipe(**recipe), CURRENT.networks())


def marked(image, key=None, **recipe):
    return opened(mark(encoded(image, compress_level=1), key, **recipe).data)


def marked_folder(name, numbers):
    """Marked pictures that the ledger does not know, as if protected on another computer."""
    Path(name).mkdir(exist_ok=True)
    for number in numbers:
        marked(paint(number, (256, 256))).save(f"{name}/{number}.png", compress_level=1)
    return Path(name)


def trained_key():
    """The key that the golden samples' model was trained with."""
    return Key("trained", "2020-01-02T00:00:00+00:00", Seed.public("test key 1"), bytes(32))


def samples_in(name, which=slice(None), model="marked"):
    """Copy real samples of a model that was trained on `marked` or `control` pictures."""
    Path(name).mkdir(exist_ok=True, parents=True)
    for path in sorted((ROOT / "tests/golden/samples" / model).iterdir())[which]:
        shutil.copy(path, Path(name, f"{model}-{path.name}"))
    return Path(name)


def reading(image):
    return CURRENT.read(CURRENT.networks(), batch.view_of(encoded(image, compress_level=0)))


def p_value(image, key=None):
    return agreement.judge(
        CURRENT, reading(image), CURRENT.signs((key or fixed_key()).seed)
    ).p_value


def psnr(before, after):
    error = np.asarray(before, float) - np.asarray(after, float)
    return 10 * np.log10(255**2 / np.mean(error**2))


def snapshot(folder):
    files = [path for path in Path(folder).rglob("*") if path.is_file()]
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}


def run(*arguments, **options):
    return subprocess.run([*COMMAND, *arguments], capture_output=True, text=True, **options)
