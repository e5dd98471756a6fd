"""Stable Diffusion's autoencoder, with a cache on disk: it is the slow part of every run."""

import hashlib
import io
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import torch
from diffusers import AutoencoderKL
from PIL import Image
from torch import Tensor

from coprguard_cli import storage

STABLE_DIFFUSION = "stabilityai/sd-vae-ft-mse"


def to_tensor(image: Image.Image) -> Tensor:
    """(3, height, width) in [-1, 1]."""
    return torch.from_numpy(np.array(image)).permute(2, 0, 1) / 127.5 - 1


def to_image(pixels: Tensor) -> Image.Image:
    levels = ((pixels.float() + 1) * 127.5).round().clamp(0, 255)
    return Image.fromarray(levels.byte().permute(1, 2, 0).cpu().numpy())


def has_bfloat16(device: torch.device) -> bool:
    """Whether bfloat16 is faster than float32 here. Without the instructions it is far slower."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


class Autoencoder:
    """Latents are scaled to about unit variance, as diffusion models take them."""

    def __init__(self, device: torch.device, name: str = STABLE_DIFFUSION, part: str = "") -> None:
        self.device, self.name, self.part = device, name, part
        self.dtype = torch.bfloat16 if has_bfloat16(device) else torch.float32

    @cached_property
    def _model(self) -> Any:
        model = AutoencoderKL.from_pretrained(self.name, subfolder=self.part, dtype=self.dtype)
        return model.to(self.device, memory_format=torch.channels_last).requires_grad_(False)

    def encode(self, image: Image.Image) -> Tensor:
        def compute() -> Tensor:
            mean: Tensor = self._model.encode(self._batch(to_tensor(image))).latent_dist.mean
            return mean[0].float().cpu() * float(self._model.config.scaling_factor)

        return self._cached(b"encode %d" % image.width + image.tobytes(), compute)

    def decode(self, latent: Tensor) -> Image.Image:
        def compute() -> Tensor:
            scaled = self._batch(latent / self._model.config.scaling_factor)
            pixels: Tensor = self._model.decode(scaled).sample[0]
            return pixels.cpu()

        content = b"decode %d" % latent.shape[-1] + latent.cpu().numpy().tobytes()
        return to_image(self._cached(content, compute))

    def round_trip(self, image: Image.Image) -> Image.Image:
        return self.decode(self.encode(image))

    def _batch(self, planes: Tensor) -> Tensor:
        return planes[None].to(self.device, self.dtype, memory_format=torch.channels_last)

    def _cached(self, content: bytes, compute: Callable[[], Tensor]) -> Tensor:
        digest = hashlib.sha256(self.name.encode() + content).hexdigest()
        path = storage.cache() / "latents" / f"{digest}.pt"
        if not path.exists():
            buffer = io.BytesIO()
            torch.save(compute(), buffer)
            storage.write_atomically(path, buffer.getvalue())
        stored: Tensor = torch.load(path)
        return stored
