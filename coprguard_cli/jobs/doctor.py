"""Checks the installation."""

import io
from dataclasses import dataclass

import numpy as np
from PIL import Image

from coprguard_cli.choices import Device
from coprguard_cli.errors import UnsuitableError
from coprguard_cli.evidence import statistics
from coprguard_cli.evidence.keys import Key
from coprguard_cli.images import batch
from coprguard_cli.images.drawing import drawn
from coprguard_cli.jobs import marking
from coprguard_cli.mark.extract import extract
from coprguard_cli.mark.networks import Networks, shipped


@dataclass(frozen=True)
class Diagnosis:
    device: str
    cuda_problem: str
    self_test: bool


def diagnose(device: Device) -> Diagnosis:
    networks = shipped(device)
    return Diagnosis(networks.device, networks.cuda_problem, _self_test(networks))


def _self_test(networks: Networks) -> bool:
    """A drawn picture's mark is found with its key alone, and reads the same as on the CPU."""
    buffer, key = io.BytesIO(), Key.generate("self-test")
    Image.fromarray(drawn(np.random.default_rng(1), grain=8)).save(buffer, "JPEG", quality=90)
    try:
        view = batch.view_of(marking.mark(buffer.getvalue(), key, marking.Recipe(), networks).data)
    except UnsuitableError:
        return False
    here, on_cpu = extract(networks, view), extract(shipped("cpu"), view)
    stranger = statistics.judge(here, Key.generate("stranger").seed.signs())
    alike = all(np.allclose(a, b, atol=2e-3) for a, b in zip(here, on_cpu, strict=True))
    return alike and stranger.p_value > statistics.DETECTED
