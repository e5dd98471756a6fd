"""Where the networks run, and how they take turns on a graphics card too small for all of them."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from coprguard_cli.choices import Device
from coprguard_cli.errors import CoprGuardError

CPU = torch.device("cpu")
WORK_BYTES = 1e9
"""Kept free for a denoiser or a text encoder: three times what benchmarks/model_memory.py finds."""
STREAMING_BYTES = 4e9
"""The same while a denoiser passes through, with its current block."""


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
        self._sizes: dict[Any, int] = {}

    def bring(self, *networks: Any) -> torch.device:
        """Make a denoiser, or some text encoders, ready to run. Returns the device for the inputs.

        A denoiser that is too large by itself, as Flux is for most cards, passes through a block
        at a time. Text encoders that are too large stay on the CPU.
        """
        if self._bytes(networks) + WORK_BYTES <= self._capacity:
            self.make_room(*networks, work_bytes=WORK_BYTES)
        elif not hasattr(networks[0], "enable_group_offload"):
            return CPU
        else:
            self.make_room(work_bytes=STREAMING_BYTES)
            if networks[0] not in self._streamed:
                networks[0].enable_group_offload(self.device, num_blocks_per_group=1)
                self._streamed.append(networks[0])
        return self.device

    def make_room(self, *networks: Any, work_bytes: float) -> None:
        """Put networks on the device, and send others to the CPU, the least recently used first."""
        others = [network for network in self._held if network not in networks]
        while others and self._bytes([*networks, *others]) + work_bytes > self._capacity:
            others.pop(0).to(CPU)
        for network in networks:
            if network not in self._held:
                network.to(self.device)
        self._held = [*others, *networks]

    def _bytes(self, networks: Sequence[Any]) -> int:
        for network in networks:
            if network not in self._sizes:
                self._sizes[network] = weight_bytes(network)
        return sum(self._sizes[network] for network in networks)
