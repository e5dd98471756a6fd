"""A latent model's autoencoder, with a cache on disk: it is the slow part of every run."""

import copy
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
from coprguard_cli.generators.devices import Memory, has_bfloat16

STABLE_DIFFUSION = "stabilityai/sd-vae-ft-mse"
STABLE_DIFFUSION_CELL = 8
ENCODING_VALUES, DECODING_VALUES = 700, 850
"""The values held at once for each pixel, from benchmarks/model_memory.py with a tenth to spare."""


def to_tensor(image: Image.Image) -> Tensor:
    """(3, height, width) in [-1, 1]."""
    return torch.from_numpy(np.array(image)).permute(2, 0, 1) / 127.5 - 1


def to_image(pixels: Tensor) -> Image.Image:
    levels = ((pixels.float() + 1) * 127.5).round().clamp(0, 255)
    return Image.fromarray(levels.byte().permute(1, 2, 0).cpu().numpy())


class Autoencoder:
    """Latents are scaled to about unit variance, as diffusion models take them."""

    def __init__(
        self, device: torch.device, model: Any = None, memory: Memory | None = None
    ) -> None:
        """Without a `model` it is Stable Diffusion's, downloaded when it is first needed."""
        self.device, self._given, self._memory = device, model, memory or Memory(device)
        self.dtype = torch.bfloat16 if has_bfloat16(device) else torch.float32
        self.cell = (
            2 ** (len(model.config.block_out_channels) - 1) if model else STABLE_DIFFUSION_CELL
        )
        """Pixels along one side of a latent value."""

    def encode(self, image: Image.Image) -> Tensor:
        """(channels, height / cell, width / cell)."""
        content = b"encode %d" % image.width + image.tobytes()
        return self._cached(content, lambda: self.latent(to_tensor(image)))

    def difference(self, first: Image.Image, second: Image.Image) -> Tensor:
        """One's latent less the other's. The cache has it in half precision, as there are many."""

        def compute() -> Tensor:
            return (self.latent(to_tensor(first)) - self.latent(to_tensor(second))).half()

        content = b"difference %d" % first.width + first.tobytes() + second.tobytes()
        return self._cached(content, compute).float()

    def decode(self, latent: Tensor, *, keep: bool = True) -> Image.Image:
        """Without `keep` the cache is left alone, since a decoded image is large."""

        def compute() -> Tensor:
            config = self._model.config
            scaled = latent / config.scaling_factor + (config.shift_factor or 0)
            scaled = self._batch(scaled, DECODING_VALUES * self.cell**2)
            pixels: Tensor = self._model.decode(scaled).sample[0]
            return pixels.cpu()

        content = b"decode %d" % latent.shape[-1] + latent.cpu().numpy().tobytes()
        return to_image(self._cached(content, compute) if keep else compute())

    def round_trip(self, image: Image.Image) -> Image.Image:
        return self.decode(self.encode(image))

    @cached_property
    def _model(self) -> Any:
        if self._given is None:
            model = AutoencoderKL.from_pretrained(STABLE_DIFFUSION, use_safetensors=True)
        else:
            model = copy.deepcopy(self._given)  # its pipeline may yet be saved, as it was
        model = model.to(self.dtype, memory_format=torch.channels_last)
        return model.requires_grad_(False)

    @cached_property
    def _name(self) -> bytes:
        """What the cache knows it by. A path would not do, since its file can be replaced."""
        if self._given is None:
            return STABLE_DIFFUSION.encode()
        config = self._model.config
        digest = hashlib.sha256(f"{config.scaling_factor} {config.shift_factor}".encode())
        for weight in self._model.parameters():
            digest.update(weight.float().cpu().contiguous().numpy().data)
        return digest.digest()

    def latent(self, pixels: Tensor) -> Tensor:
        """Like `encode`, from `to_tensor`'s planes and without the cache."""
        config = self._model.config
        batch = self._batch(pixels, ENCODING_VALUES)
        mean: Tensor = self._model.encode(batch).latent_dist.mean
        return (mean[0].float().cpu() - float(config.shift_factor or 0)) * float(
            config.scaling_factor
        )

    def _batch(self, planes: Tensor, values_each: int) -> Tensor:
        """Makes room on the device for `values_each` values for each point of the planes."""
        work_bytes = planes[0].numel() * values_each * self.dtype.itemsize
        self._memory.make_room(self._model, work_bytes=work_bytes)
        return planes[None].to(self.device, self.dtype, memory_format=torch.channels_last)

    def _cached(self, content: bytes, compute: Callable[[], Tensor]) -> Tensor:
        digest = hashlib.sha256(self._name + content).hexdigest()
        path = storage.cache() / "latents" / f"{digest}.pt"
        if not path.exists():
            buffer = io.BytesIO()
            torch.save(compute(), buffer)
            storage.write_atomically(path, buffer.getvalue(), private=True)
        stored: Tensor = torch.load(path, weights_only=True)
        return stored
