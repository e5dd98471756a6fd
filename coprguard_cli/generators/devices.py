"""Where the networks run, and how they take turns on a graphics card too small for all of them."""

import math
from typing import Any

import torch

from coprguard_cli.choices import Device
from coprguard_cli.errors import CoprGuardError

CPU = torch.device("cpu")
DENOISER_WORK_BYTES = 1.5e9
"""What a denoiser or a text encoder needs beside its weights, at 1024 px."""
AUTOENCODER_WORK_BYTES = 6e9
"""The same for the autoencoder, in float32. benchmarks/models.py works out both."""


def choose(wanted: Device = "auto") -> torch.device:
    """CUDA, Apple's MPS or the CPU: for `auto`, the first that torch has."""
    if wanted == "cuda" and not torch.cuda.is_available():
        raise CoprGuardError(
            "torch finds no CUDA device: install its CUDA build, or leave --device out."
        )
    if wanted != "auto":
        return torch.device(wanted)
    return torch.accelerator.current_accelerator(check_available=True) or CPU


def has_bfloat16(device: torch.device) -> bool:
    """Whether bfloat16 is faster than float32 here. Without the instructions it is far slower."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def weight_bytes(*networks: Any) -> int:
    return sum(t.nbytes for net in networks for t in [*net.parameters(), *net.buffers()])


class Memory:
    """Moves networks to the device as they are needed, and others off it if there is no room."""

    def __init__(self, device: torch.device, capacity_bytes: float | None = None) -> None:
        self.device = device
        if capacity_bytes is None:  # the CPU's and Apple's memory is the computer's own
            capacity_bytes = (
                torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else math.inf
            )
        self._capacity = capacity_bytes
        self._held: list[Any] = []
        self._streamed: list[Any] = []
        self._last: tuple[tuple[Any, ...], torch.device] = (), device

    def bring(self, *networks: Any, work_bytes: float = DENOISER_WORK_BYTES) -> torch.device:
        """Make networks ready to run together. Returns the device for their inputs.

        A denoiser that is too large by itself, as Flux is for most cards, passes through a block
        at a time. Text encoders that are too large stay on the CPU.
        """
        if networks == self._last[0]:
            return self._last[1]
        others = [network for network in self._held if network not in networks]
        if weight_bytes(*networks, *others) + work_bytes > self._capacity:
            for network in others:
                network.to(CPU)
            self._held = [network for network in self._held if network in networks]
        device = self.device
        if (
            work_bytes > DENOISER_WORK_BYTES
            or weight_bytes(*networks) + work_bytes <= self._capacity
        ):
            self._held += [network.to(device) for network in networks if network not in self._held]
        elif not hasattr(networks[0], "enable_group_offload"):
            device = CPU
        elif networks[0] not in self._streamed:
            networks[0].enable_group_offload(device, num_blocks_per_group=1)
            self._streamed.append(networks[0])
        self._last = networks, device
        return device
