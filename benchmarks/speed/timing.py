"""Times a command in the current folder, whose `home` holds the key and the ledger."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import platformdirs

INPUTS = platformdirs.user_cache_path("coprguard") / "speed"
COMMAND = [sys.executable, "-m", "coprguard_cli"]


def start_afresh():
    """With no copies and no ledger, and the key that the reposts among the inputs carry."""
    for folder in ("out", "home"):
        shutil.rmtree(folder, ignore_errors=True)
    Path("out").mkdir()
    shutil.copytree(INPUTS / "home", "home")


def timed(*command, fresh=False, repeats=1):
    """The best time on the clock, and that run's processor time and peak memory."""
    runs = []
    for _ in range(repeats):
        if fresh:
            start_afresh()
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0, command
        runs.append((time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss))
    seconds, cpu_seconds, kilobytes = min(runs)
    return {"s": round(seconds, 2), "cpu_s": round(cpu_seconds, 2), "mb": round(kilobytes / 1024)}


def coprguard(*arguments, **options):
    return timed(*COMMAND, *arguments, **options)
