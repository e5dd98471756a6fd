"""The open corpus: pictures from Debian packages, credited in the model card."""

import subprocess
import tempfile
import zlib
from pathlib import Path

from PIL import Image

from coprguard_cli import storage
from coprguard_cli.errors import CoprGuardError

WALLPAPERS = ("plasma-workspace-wallpapers", "mate-backgrounds", "ukui-wallpapers")
CLIP_ART = "openclipart-png"
SHORTEST_SIDE = 400


def wallpapers() -> list[Path]:
    return [path for package in WALLPAPERS for path in package_pictures(package)]


def clip_art(*, held_out: bool = False) -> list[Path]:
    """A fifth of the folders is held out. Whole folders, since neighbours are often variants."""
    return [
        path
        for path in package_pictures(CLIP_ART)
        if (zlib.crc32(path.parent.name.encode()) % 5 == 0) == held_out
    ]


def package_pictures(package: str) -> list[Path]:
    """The pictures of a useful size in a Debian package, which is downloaded once."""
    folder = storage.cache() / "packages" / package
    if not folder.exists():
        _unpack(package, folder)
    paths = sorted(folder.rglob("*"))
    return [p for p in paths if p.suffix in {".png", ".jpg"} and not p.is_symlink() and _fits(p)]


def _fits(path: Path) -> bool:
    try:
        with Image.open(path) as image:
            return min(image.size) >= SHORTEST_SIDE and max(image.size) <= 6000
    except Image.DecompressionBombError:
        return False


def _unpack(package: str, folder: Path) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        try:
            fetch = ["apt-get", "download", package]
            subprocess.run(fetch, cwd=scratch, check=True, capture_output=True)
            archive = next(Path(scratch).glob("*.deb"))
            subprocess.run(["dpkg", "-x", archive, "files"], cwd=scratch, check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            raise CoprGuardError(
                f"Could not download the Debian package {package}. The open corpus needs Debian "
                "12 after 'apt-get update'; elsewhere, pass a folder of pictures."
            ) from error
        Path(scratch, "files").rename(folder)
