"""Makes the folders that are timed, once, in the cache. All are from held-out pictures."""

import io
import itertools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from unittest import mock

import cv2
import imagecodecs
import numpy as np
from PIL import Image, ImageOps

from benchmarks import art, edits, pictures, reposts
from benchmarks.speed.peers import SAVE
from benchmarks.speed.timing import INPUTS
from coprguard_cli.jobs import marking
from coprguard_cli.keys import keyring
from coprguard_cli.mark.versions import CURRENT
from tests import files

PORTFOLIO, ART_OF_A_KIND = 1000, 15


def encoded(image, suffix=".jpg", **options):
    buffer = io.BytesIO()
    image.save(buffer, Image.registered_extensions()[suffix], **SAVE.get(suffix, {}), **options)
    return buffer.getvalue()


def photograph(number, size):
    sources = sorted(pictures.folder("held-out").glob("photograph-*by_Aitzol*"))
    return ImageOps.fit(Image.open(sources[number % len(sources)]), size, bleed=number / 200)


def photographs(count, size, suffix=".jpg"):
    """Ten pictures in turn. Bytes after the end of a picture make each file's hash its own."""
    distinct = [encoded(photograph(number, size), suffix) for number in range(min(count, 10))]
    for number in range(count):
        yield f"{number}{suffix}", distinct[number % 10] + (b"%d" % number) * (number >= 10)


def own_art(kinds=art.KINDS):
    return [path for kind in kinds for path in art.paths(kind, "held-out")[: 2 * ART_OF_A_KIND : 2]]


def drawings():
    for number, path in enumerate(own_art(["cel", "line", "flat"])):
        yield f"{number}.png", path.read_bytes()


def unrelated(count):
    """Different crops, of 1024 px, of paintings and photographs that are not in the portfolio."""
    paths = art.paths("painting", "held-out")[1 : 2 * ART_OF_A_KIND : 2]
    sources, chance = [np.asarray(Image.open(path)) for path in paths], np.random.default_rng(0)
    for number, source in zip(range(count), itertools.cycle(sources)):
        side = int(min(source.shape[:2]) * chance.uniform(0.6, 1))
        top, left = (chance.integers(length - side + 1) for length in source.shape[:2])
        crop = cv2.resize(source[top : top + side, left : left + side], (1024, 1024))
        yield f"{number}.jpg", encoded(Image.fromarray(crop))


def portfolio():
    """Art of each kind at its own size, filled up with different pictures of 640 x 512."""
    yield from ((f"art-{n:02}.png", path.read_bytes()) for n, path in enumerate(own_art()))
    with tempfile.TemporaryDirectory() as home, reposts.filled_ledger(Path(home)) as ledger:
        query = "SELECT jpeg FROM reference_pictures WHERE rowid % 8 = 0 ORDER BY length(jpeg) DESC"
        rows = ledger.query(query)[: PORTFOLIO - len(own_art())]
    yield from ((f"{number}.jpg", jpeg) for number, (jpeg,) in enumerate(rows))


def key():
    """Made in a home folder among the inputs, from which each run starts."""
    with mock.patch.dict(os.environ, COPRGUARD_HOME=str(INPUTS / "home")):
        keyring.ensure_first()
        return keyring.marking_key()


def posts(key):
    """The portfolio's art, marked with the benchmark's key, under each edit in turn."""
    for number, (path, edit) in enumerate(zip(own_art(), itertools.cycle(edits.EDITS))):
        copy = marking.mark(path.read_bytes(), key, marking.Recipe(), CURRENT.networks())
        post = edits.repost(Image.open(io.BytesIO(copy.data)).convert("RGB"), edit, number)
        yield f"{number:02}.jpg", encoded(post)


def formats(size):
    image = photograph(0, size)
    pixels, png = np.array(image), encoded(image, ".png")
    yield "PSD.psd", files.psd(pixels)
    yield "Krita.kra", files.krita(png)
    yield "JPEG XL.jxl", bytes(imagecodecs.jpegxl_encode(pixels, distance=1, effort=3))
    yield "GIF.gif", encoded(image.quantize(method=Image.Quantize.FASTOCTREE), ".gif")
    yield "AVIF, 10 bits.avif", files.avif(pixels.astype(np.uint16) * 4, bits=10, level=75)
    yield "WebP.webp", encoded(image, ".webp", quality=90, method=2)
    yield "PNG, 16 bits.png", files.png(pixels=pixels.astype(np.uint16) * 257)
    if shutil.which("heif-enc"):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "a.png").write_bytes(png)
            command = ["heif-enc", "-q", "50", "-p", "preset=ultrafast", "-o", "a.heic", "a.png"]
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
            yield "HEIC.heic", Path(folder, "a.heic").read_bytes()


FOLDERS = {
    "hd": lambda: photographs(60, (1920, 1080)),
    "12mp": lambda: photographs(20, (4000, 3000)),
    "png": lambda: photographs(20, (2048, 2048), ".png"),
    "drawings": drawings,
    "one": lambda: photographs(1, (1920, 1080)),
    "twenty": lambda: photographs(20, (1920, 1080)),
    "strip": lambda: photographs(1, (800, 20_000)),
    "huge": lambda: photographs(1, (12_250, 8170)),
    "small": lambda: photographs(1000, (256, 256)),
    "unrelated-1000": lambda: unrelated(1000),
    "unrelated-10000": lambda: unrelated(10_000),
    "portfolio-1": lambda: itertools.islice(portfolio(), 1),
    "portfolio-1000": portfolio,
    "posts-1": lambda: itertools.islice(posts(key()), 1),
    "posts-1000": lambda: posts(key()),
    "portraits": lambda: ((p.name, p.read_bytes()) for p in pictures.folder("portraits").iterdir()),
    "formats-2": lambda: formats((1920, 1080)),
    "formats-12": lambda: formats((4000, 3000)),
}


def main():
    for name, contents in FOLDERS.items():
        if not (INPUTS / name).exists():
            (partial := INPUTS / f"{name}.partial").mkdir(parents=True, exist_ok=True)
            for file, data in contents():
                (partial / file).write_bytes(data)
            partial.rename(INPUTS / name)
