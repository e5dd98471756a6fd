"""Makes a release's golden files: `python -m tests.make_golden tests/golden/release-2`.

Run it once, just before the release. The folder must be new, as golden files never change.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from coprguard_cli.commands.main import main
from coprguard_cli.keys import keyring
from tests import authority, learning, pipelines
from tests.helpers import COMMAND, ROOT, fixed_key, folder_of, paint, trained_key

PASSPHRASE = "golden"
SAMPLES = ROOT / "tests/golden/samples"
KEPT = ["art", "art-protected", "old-art", "old-art-protected", "reposts", "stored"]
INK, PAPER = (30, 25, 35, 255), (255, 255, 255, 255)


def cli(*arguments):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def drawing(number, *, filled):
    """Wavy closed outlines: in ink on paper, or `filled` with flat colours on a clear layer."""
    chance, turn = np.random.default_rng(number), np.linspace(0, 2 * np.pi, 200)
    pixels = np.full((1152, 1536, 4), (0, 0, 0, 0) if filled else PAPER, np.uint8)
    for size in np.linspace(330, 50, 26):
        waves = sum(
            chance.normal(0, 0.09) * np.cos(n * turn + chance.uniform(0, 7)) for n in range(2, 7)
        )
        outline = size * (1 + waves) * np.array([np.cos(turn), np.sin(turn)])
        points = [np.int32(outline.T + chance.uniform((300, 250), (1236, 902)))]
        cv2.fillPoly(pixels, points, (*chance.uniform(70, 250, 3), 255) if filled else PAPER)
        cv2.polylines(pixels, points, True, INK, 6)
    image = Image.fromarray(pixels).reduce(3)
    return image if filled else image.convert("L")


def protect():
    """Paintings and drawings under the key that marks, and one resized under an older key."""
    for folder in ("art", "old-art"):
        Path(folder).mkdir()
    keyring.add(replace(fixed_key("older"), created="2019-01-01T00:00:00+00:00"))
    paint(1, (480, 360)).save("old-art/resized.jpg", quality=90)
    cli("protect", "old-art", "--max-size", 401, "--format", "webp")
    keyring.add(trained_key())
    cli("key", "use", "trained")
    paint(0).save("art/painting.jpg", quality=90)
    drawing(0, filled=False).save("art/line.png")
    drawing(1, filled=True).save("art/cel.png")
    cli("protect", "art")


def repost():
    """Each copy on a page, cropped and compressed."""
    Path("reposts").mkdir()
    for path in Path().glob("*-protected/*"):
        copy = Image.open(path).convert("RGBA")
        shown = Image.alpha_composite(Image.new("RGBA", copy.size, "white"), copy).convert("RGB")
        page = ImageOps.expand(ImageOps.crop(shown, 12), (70, 40), "#345")
        page.save(f"reposts/{path.stem}.jpg", quality=88)


def audit_model():
    """In this process, where the model can be taught the painting's copy."""
    pipelines.sd1().save_pretrained("base")
    learning.write_lora(learning.KOHYA, "stored/style.safetensors")
    audit = "audit stored/style.safetensors --base base --samples 0 --report stored/model.html"
    with pytest.MonkeyPatch.context() as monkeypatch, suppress(SystemExit):
        learning.teach(monkeypatch, ["art-protected/painting.jpg"])
        monkeypatch.setattr(sys, "argv", ["coprguard", *audit.split()])
        main()


def make():
    protect()
    repost()
    Path("stored").mkdir()
    cli("claimant", "--name", "Golden Test", "--email", "test@example.org", "--phone", "555 0100")
    with authority.serving(Path("authority").absolute()) as loopback:
        cli("stamp", "--authority", loopback.url, "--trust", loopback.root)
        shutil.copy(loopback.root, "stored")
    cli("audit", folder_of("unrelated", [5, 6]))
    found = cli("audit", "reposts", "--json", "--report", "stored/reposts.html")
    Path("stored/reposts.json").write_text(json.dumps(json.loads(found)["files"], indent=1))
    cli("key", "export", "stored/seeds.json", "--seed-only", "--report", "stored/reposts.html")
    cli("key", "export", "stored/backup.json")
    cli("key", "export", "stored/locked-backup.json", "--passphrase")
    shutil.copytree("home", "stored/home")

    cli("audit", SAMPLES / "marked", "--report", "stored/training.html")
    baseline = "--baseline", SAMPLES / "control"
    cli("audit", SAMPLES / "marked", *baseline, "--generated", "--report", "stored/generated.html")
    cli("audit", "reposts/painting.jpg", "--generated", "--report", "stored/memorised.html")
    audit_model()


if __name__ == "__main__":
    target = Path(sys.argv[1]).absolute()
    target.mkdir()
    with tempfile.TemporaryDirectory(prefix="golden-") as scratch:
        os.chdir(scratch)
        os.environ.update(COPRGUARD_HOME=f"{scratch}/home", COPRGUARD_PASSPHRASE=PASSPHRASE)
        os.environ["no_proxy"] = "*"
        make()
        for name in KEPT:
            shutil.copytree(name, target if name == "stored" else target / name, dirs_exist_ok=True)
        os.chdir(ROOT)
