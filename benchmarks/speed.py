"""Times whole commands, start-up included, beside two references that use two processes each.

Usage: python -m benchmarks.speed [protect] [audit] [others] [training]

The peer is invisible-watermark's dwtDct: pip install --no-deps invisible-watermark
"""

import ast
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from multiprocessing import Pool
from pathlib import Path

from PIL import Image, ImageOps

from benchmarks import runs

COMMAND = [sys.executable, "-m", "coprguard_cli"]
API = "import coprguard_cli as c; c.protect('hd', c.ProtectOptions(output='out'))"
SAVE = {".jpg": {"quality": 90}, ".png": {"compress_level": 1}}


def floor(path):
    Image.open(path).save(Path("out", path.name), **SAVE[path.suffix])


def peer(path):
    """The codec's module alone: the package's own import would add seconds for torch."""
    from importlib import import_module, util

    import cv2

    sys.path.append(util.find_spec("imwatermark").submodule_search_locations[0])
    marked = (
        import_module("maxDct").EmbedMaxDct([1, 0] * 16, wmLen=32).encode(cv2.imread(str(path)))
    )
    cv2.imwrite(
        f"out/{path.name}", marked, [cv2.IMWRITE_JPEG_QUALITY, 90] * (path.suffix == ".jpg")
    )


def timed(*command, fresh=True, repeats=3):
    """The best time in seconds, and the peak memory in megabytes."""
    best = float("inf")
    for _ in range(repeats):
        if fresh:
            shutil.rmtree("out", ignore_errors=True)
            Path("out").mkdir()
            Path("home/ledger.sqlite").unlink(missing_ok=True)
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        best = min(best, time.perf_counter() - start)
        assert status == 0, command
    return f"{best:.2f} s", f"{usage.ru_maxrss / 1024:.0f} MB"


def make(name, count, size, suffix=".jpg", distinct=10):
    """In another process, since a child's peak memory starts from its parent's."""
    subprocess.run(
        [
            sys.executable,
            "-m",
            "benchmarks.speed",
            "make",
            repr((name, count, size, suffix, distinct)),
        ],
        check=True,
    )
    return name


def write_folder(name, count, size, suffix, distinct):
    Path(name).mkdir()
    sources = sorted(Path(os.environ["PHOTOGRAPHS"]).glob("photograph-*by_Aitzol*"))
    for number in range(count):
        path = Path(name, f"{number}{suffix}")
        if number < distinct:
            ImageOps.fit(Image.open(sources[number % len(sources)]), size, bleed=number / 200).save(
                path, **SAVE[suffix]
            )
        else:  # bytes after the end of the picture make each file's hash its own
            path.write_bytes(
                Path(name, f"{number % distinct}{suffix}").read_bytes() + b"%d" % number
            )


def size_of(folder):
    return sum(path.stat().st_size for path in Path(folder).iterdir())


def protect():
    rows = []
    for count, size, suffix in [
        (60, (1920, 1080), ".jpg"),
        (20, (4000, 3000), ".jpg"),
        (20, (2048, 2048), ".png"),
    ]:
        folder = make(f"{count}-{size[0]}", count, size, suffix)
        references = [
            timed(sys.executable, "-m", "benchmarks.speed", job, folder, repeats=2)[0]
            for job in ("floor", "peer")
        ]
        ours = timed(*COMMAND, "protect", folder, "-o", "out")
        growth = f"{size_of('out') / size_of(folder) - 1:+.0%}"
        rows.append([f"{count} {suffix} of {size[0]} x {size[1]}", *references, *ours, growth])
    runs.print_table(["Folder", "Floor", "dwtDct", "protect", "Memory", "File size"], rows)


def audit():
    rows = []
    for count in (1000, 10_000):
        folder = make(f"suspects-{count}", count, (1024, 1024))
        for command in ["audit", "calibrate", "spectrum"] if count == 1000 else ["audit"]:
            rows.append(
                [
                    f"{command}, {count:,} JPEGs of 1024 px",
                    *timed(*COMMAND, command, folder, repeats=1),
                ]
            )
    runs.print_table(["", "Time", "Memory"], rows)


def others():
    import imagecodecs
    import numpy as np

    def row(label, *arguments, **options):
        return [label, *timed(*COMMAND, *arguments, **options)]

    one, hd = make("one", 1, (1920, 1080)), make("hd", 20, (1920, 1080))
    Path("deep").mkdir()
    imagecodecs.imwrite("deep/0.png", np.array(Image.open("one/0.jpg"), np.uint16) * 257, level=1)
    many, once, again = make("many", 1000, (256, 256)), {"repeats": 1}, {"fresh": False}
    rows = [
        row("--help", "--help"),
        row("protect one JPEG of 1920 x 1080", "protect", one, "-o", "out"),
        row("protect one 16-bit PNG of 1920 x 1080", "protect", "deep", "-o", "out", **once),
        row(
            "protect a strip of 800 x 20,000",
            "protect",
            make("strip", 1, (800, 20_000)),
            "-o",
            "out",
            **once,
        ),
        row(
            "protect 100 megapixels",
            "protect",
            make("huge", 1, (12_250, 8170)),
            "-o",
            "out",
            **once,
        ),
        ["protect 20 JPEGs through the Python API", *timed(sys.executable, "-c", API, **once)],
        row(
            "protect --report, the same 20",
            "protect",
            hd,
            "-o",
            "out",
            "--report",
            "p.html",
            **once,
        ),
        row("audit --report of those 20", "audit", "out", "--report", "r.html", **once, **again),
        row("verify", "verify", "r.html", "out", **once, **again),
        row("verify --seed", "verify", "r.html", "out", "--seed", "seed.json", **once, **again),
        row("spectrum --plot", "spectrum", hd, "out", "--plot", "s.png", **once, **again),
        row("protect 1,000 JPEGs of 256 px", "protect", many, "-o", "out", **once),
        row("the same again, unchanged", "protect", many, "-o", "out", **again),
        row("audit 20 JPEGs with those 1,000 in the ledger", "audit", hd, **once, **again),
    ]
    runs.print_table(["", "Time", "Memory"], rows)


def training():
    """About a quarter of an hour. The home folder is new, so no latent is cached."""
    commands = {
        "train watermark, 200 steps": "watermark --steps 200 --round-trips 0 -o weights",
        "train diffusion, the quick preset": "diffusion -o quick",
    }
    rows = [
        [label, *timed(*COMMAND, "train", *options.split(), os.environ["PORTRAITS"], repeats=1)]
        for label, options in commands.items()
    ]
    runs.print_table(["On 50 pictures", "Time", "Memory"], rows)
    runs.keep("speed", "quick", json.loads(Path("quick/results.json").read_text()))


def main(parts):
    for variable, name in [("PHOTOGRAPHS", "held-out"), ("PORTRAITS", "portraits")]:
        listing = [sys.executable, "-m", "benchmarks.pictures", name]
        os.environ[variable] = subprocess.check_output(listing, text=True).rsplit(" ", 1)[0]
    os.environ["PYTHONPATH"] = str(Path(__file__).parent.parent)
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["COPRGUARD_HOME"] = "home"
        for command in ("key new", "key export seed.json --seed-only"):
            subprocess.run([*COMMAND, *command.split()], check=True, capture_output=True)
        for part in parts:
            {"protect": protect, "audit": audit, "others": others, "training": training}[part]()


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["make", arguments]:
            write_folder(*ast.literal_eval(arguments))
        case ["floor" | "peer" as job, folder]:
            with Pool(2) as pool:
                pool.map({"floor": floor, "peer": peer}[job], sorted(Path(folder).iterdir()), 1)
        case parts:
            main(parts or ["protect", "audit", "others", "training"])
