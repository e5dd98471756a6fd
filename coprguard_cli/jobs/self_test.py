"""Marks and reads a test picture."""

import io

import numpy as np
from PIL import Image

from coprguard_cli.errors import UnsuitableError
from coprguard_cli.images import batch
from coprguard_cli.images.drawing import drawn
from coprguard_cli.jobs import marking
from coprguard_cli.keys.key import Key
from coprguard_cli.mark.networks import Networks
from coprguard_cli.mark.versions import CURRENT
from coprguard_cli.statistics import agreement


def passes(networks: Networks) -> bool:
    """Whether a drawn picture's mark is found with its key alone, and reads as on the CPU."""
    buffer, key = io.BytesIO(), Key.generate("self-test")
    Image.fromarray(drawn(np.random.default_rng(1), grain=8)).save(buffer, "JPEG", quality=90)
    try:
        view = batch.view_of(marking.mark(buffer.getvalue(), key, marking.Recipe(), networks).data)
    except UnsuitableError:
        return False
    here, on_cpu = CURRENT.read(networks, view), CURRENT.read(CURRENT.networks("cpu"), view)
    stranger = agreement.judge(CURRENT, here, CURRENT.signs(Key.generate("stranger").seed))
    alike = all(np.allclose(a, b, atol=2e-3) for a, b in zip(here, on_cpu, strict=True))
    return alike and stranger.p_value > agreement.DETECTED
