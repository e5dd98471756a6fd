"""Times `protect` and `audit` on the CPU and with CUDA, as whole commands.

Usage: python -m benchmarks.speed.cuda

It needs the `cuda` extra. The pictures are the held-out art, and the stand-ins' JPEGs.
"""

import contextlib
import os
import tempfile

from benchmarks import art, runs, stand_ins
from benchmarks.speed.timing import coprguard

if __name__ == "__main__":
    held_out = [art.folder(kind, "held-out") for kind in art.KINDS]
    commands = {
        "protect one": ["protect", art.paths("painting", "held-out")[0], "-o", "out"],
        "protect all": ["protect", *held_out, "-o", "out"],
        "audit": ["audit", stand_ins.folder()],
    }
    figures, os.environ["COPRGUARD_HOME"] = {"cores": os.cpu_count()}, "home"
    for name, command in commands.items():
        for device in ("cpu", "cuda"):
            with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
                coprguard("key", "new")
                figures[f"{name}, {device}"] = coprguard(*command, "--device", device)
    print(figures)
    runs.keep("speed", "cuda", figures)
