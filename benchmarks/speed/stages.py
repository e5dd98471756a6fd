"""Where a picture's processor time goes in `protect`, on one thread."""

import time
from collections import Counter
from contextlib import ExitStack
from unittest import mock

from benchmarks.speed.timing import INPUTS, start_afresh
from coprguard_cli.images import read, write
from coprguard_cli.jobs import marking
from coprguard_cli.jobs.protect import ProtectOptions, protect, saving
from coprguard_cli.mark import embed, private, render, visibility
from coprguard_cli.matching import reference

STAGES = {
    "decode, twice if lossy": (read, "decode"),
    "encode": (write, "encode"),
    "read the blind layers, before and after": (marking, "_blind"),
    "read the private layer back": (private.Layer, "repost_features"),
    "visibility model": (visibility, "masks"),
    "design the mark": (embed, "design"),
    "apply it at full size": (render, "apply"),
    "reference": (reference, "make"),
    "ledger and file": (saving, "save"),
}


def milliseconds(folder):
    """For each picture. The first of two runs warms up."""
    spent = Counter()

    def counted(name, function):
        def call(*arguments, **options):
            start = time.thread_time()
            result = function(*arguments, **options)
            spent[name] += time.thread_time() - start
            return result

        return call

    with ExitStack() as patches:
        for name, (owner, function) in STAGES.items():
            wrapped = counted(name, getattr(owner, function))
            patches.enter_context(mock.patch.object(owner, function, wrapped))
        for _ in range(2):
            start_afresh()
            spent.clear()
            start = time.process_time()
            count = len(protect(INPUTS / folder, ProtectOptions(output="out", jobs=1)).files)
            total = time.process_time() - start
    spent["the rest"] = total - spent.total()
    return {name: round(1000 * seconds / count, 1) for name, seconds in spent.items()}
