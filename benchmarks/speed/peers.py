"""What `protect` is compared with. Each uses two processes, and writes to `out`.

Usage: python -m benchmarks.speed.peers floor|peer FOLDER
"""

import sys
from importlib import import_module, util
from multiprocessing import get_context
from pathlib import Path

from PIL import Image

SAVE = {".jpg": {"quality": 90}, ".png": {"compress_level": 1}}


def floor(path):
    Image.open(path).save(Path("out", path.name), **SAVE[path.suffix])


def peer(path):
    """The codec's module alone: the package's own import would add seconds for torch."""
    import cv2

    sys.path.append(util.find_spec("imwatermark").submodule_search_locations[0])
    marked = (
        import_module("maxDct").EmbedMaxDct([1, 0] * 16, wmLen=32).encode(cv2.imread(str(path)))
    )
    cv2.imwrite(
        f"out/{path.name}", marked, [cv2.IMWRITE_JPEG_QUALITY, 90] * (path.suffix == ".jpg")
    )


if __name__ == "__main__":
    job, folder = sys.argv[1:]
    with get_context("fork").Pool(2) as pool:
        pool.map({"floor": floor, "peer": peer}[job], sorted(Path(folder).iterdir()), 1)
