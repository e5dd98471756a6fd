"""Times whole commands, start-up included, and keeps the figures in benchmarks/results/speed.

    inputs     makes the folders that the other parts read, once: 3 GB in the cache
    protect    beside Pillow alone, and invisible-watermark's dwtDct
    stages     where protect's time goes
    pictures   one picture of each unusual size or format
    others     a cold start, reports, and pictures that are near copies of each other
    audit      with an empty ledger
    ledger     audits, and the window's page, with 1,000 pictures in the ledger
    command-line, api, window
               an artist's whole course, with one picture and with 1,000
    training   about a quarter of an hour, and only when named

Usage: python -m benchmarks.speed [PART...]

It needs the `test` extra, Chromium, openssl and: pip install --no-deps invisible-watermark
"""

import compileall
import contextlib
import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks import runs
from benchmarks.speed import fronts
from benchmarks.speed.timing import INPUTS, coprguard, start_afresh, timed

ROOT = Path(__file__).parents[2]


def protected(source, *options, repeats=1):
    return coprguard("protect", INPUTS / source, "-o", "out", *options, fresh=True, repeats=repeats)


def size_of(folder):
    return sum(path.stat().st_size for path in Path(folder).iterdir())


def protect():
    figures = {}
    for name in ("hd", "12mp", "png", "drawings"):
        for job in ("floor", "peer"):
            command = sys.executable, "-m", "benchmarks.speed.peers", job, INPUTS / name
            figures[f"{name}: {job}"] = timed(*command, fresh=True, repeats=2)
        figures[name] = protected(name, repeats=3)
        figures[name]["growth"] = round(size_of("out") / size_of(INPUTS / name) - 1, 2)
    return figures


def stages():
    from benchmarks.speed.stages import milliseconds

    return {name: milliseconds(name) for name in ("hd", "12mp", "png", "drawings")}


def pictures():
    figures = {
        f"{path.stem}, {path.parent.name.partition('-')[2]} MP": protected(path)
        for path in sorted(INPUTS.glob("formats-*/*"))
    }
    return figures | {name: protected(name) for name in ("strip", "huge")}


def others():
    figures = {"--help": coprguard("--help", repeats=3), "one": protected("one", repeats=5)}
    figures["twenty, --report"] = protected("twenty", "--report", "sheet.html")
    figures["their copies, audit --report"] = coprguard("audit", "out", "--report", "report.html")
    figures["spectrum --plot"] = coprguard("spectrum", INPUTS / "twenty", "out", "--plot", "s.png")
    figures["small"] = protected("small")
    figures["their first audit"] = coprguard("audit", INPUTS / "one")
    figures["twenty among those near copies"] = coprguard("audit", INPUTS / "twenty")
    return figures


def audit():
    return {
        f"{command}, {count}": coprguard(command, INPUTS / f"unrelated-{count}", fresh=True)
        for command, count in [
            ("audit", 1000),
            ("calibrate", 1000),
            ("spectrum", 1000),
            ("audit", 10_000),
        ]
    }


def ledger():
    protected("portfolio-1000")
    coprguard("audit", INPUTS / "posts-1")
    figures = {name: coprguard("audit", INPUTS / name) for name in ("posts-1000", "unrelated-1000")}
    from benchmarks.speed import browser

    return figures | browser.page_times()


def courses(front):
    """Timestamps come from an authority on the loopback address, so no network is timed."""
    from tests.authority import serving

    figures = {}
    with serving(Path("authority").absolute()) as authority:
        os.environ["COPRGUARD_AUTHORITY"], os.environ["no_proxy"] = authority.url, "*"
        os.environ["COPRGUARD_TRUST"] = str(authority.root)
        os.environ["COPRGUARD_PASSPHRASE"] = fronts.PASSPHRASE
        for count in (1, 1000):
            Path(str(count)).mkdir()
            with contextlib.chdir(str(count)):
                steps = fronts.course(front, count)
            figures |= {f"{step}, {count}": seconds for step, seconds in steps.items()}
    return figures


def training():
    """The home folder is new, so no latent is cached."""
    commands = {
        "train watermark, 200 steps": "watermark --steps 200 --round-trips 0 -o weights",
        "train diffusion, the quick preset": "diffusion -o quick",
    }
    figures = {
        label: coprguard("train", *options.split(), INPUTS / "portraits", fresh=True)
        for label, options in commands.items()
    }
    runs.keep("speed", "quick", json.loads(Path("quick/results.json").read_text()))
    return figures


PARTS = {part.__name__: part for part in (protect, stages, pictures, others, audit, ledger)} | {
    "command-line": partial(courses, fronts.command_line),
    "api": partial(courses, fronts.python_api),
    "window": partial(courses, fronts.window),
    "training": training,
}


def run(part):
    compileall.compile_dir(ROOT / "coprguard_cli", quiet=1)  # as installing does
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        os.environ["PYTHONPATH"], os.environ["COPRGUARD_HOME"] = str(ROOT), "home"
        start_afresh()
        figures = PARTS[part]()
    runs.keep("speed", part, figures)
    for name, row in figures.items():
        print(f"{name:56}", *(f"{unit} {value}" for unit, value in row.items()), sep="  ")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["inputs"]:
            from benchmarks.speed import inputs

            inputs.main()
        case [part]:
            run(part)
        case parts:  # each in a new process, since a child's peak memory starts from its parent's
            for part in parts or ["inputs", *list(PARTS)[:-1]]:
                subprocess.run([sys.executable, "-m", "benchmarks.speed", part], check=True)
