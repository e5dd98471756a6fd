"""A diffusion model of any family, behind the calls that training, sampling and probing need."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from diffusers import FluxPipeline, StableDiffusionXLPipeline, UNet2DConditionModel
from PIL import Image
from torch import Tensor

from coprguard_cli.generators.autoencoder import Autoencoder, to_image, to_tensor
from coprguard_cli.generators.devices import Memory
from coprguard_cli.generators.schedule import Schedule

Condition = dict[str, Tensor]
"""What the denoiser is told besides the noisy picture. Each tensor's first axis is the batch."""

FLUX_PATCH = 2
"""Latent values along one side of a token."""
FLUX_TOKENS = 512
"""The length to which its prompts are padded."""
FLUX_SIDE, OTHER_SIDE = 1024, 512
"""Pixels, for a model whose config states no size."""
TRAINING_GUIDANCE = 1.0
"""What trainers tell Flux, which takes its guidance scale as an input."""


@dataclass
class Generator:
    denoiser: Any
    """A U-Net, or Flux's transformer."""
    schedule: Schedule
    autoencoder: Autoencoder | None
    memory: Memory
    pipeline: Any = None
    """That of a text-to-image model, for its text encoders."""
    activate: Callable[[], None] = lambda: None
    """Called before each use: a base and the model made from it may share their networks."""

    @property
    def is_flux(self) -> bool:
        return isinstance(self.pipeline, FluxPipeline)

    @property
    def is_sdxl(self) -> bool:
        return isinstance(self.pipeline, StableDiffusionXLPipeline)

    @property
    def networks(self) -> dict[str, Any]:
        """The denoiser and the text encoders, by their names in a pipeline."""
        names = ("text_encoder", "text_encoder_2")
        encoders = {name: net for name in names if (net := getattr(self.pipeline, name, None))}
        return {"transformer" if self.is_flux else "unet": self.denoiser, **encoders}

    @property
    def cell(self) -> int:
        """Pixels along one side of what the denoiser sees as a pixel."""
        return self.autoencoder.cell if self.autoencoder else 1

    @property
    def period(self) -> int:
        """The stride of the denoiser's coarsest level, in pixels."""
        if self.is_flux:
            return self.cell * FLUX_PATCH
        return self.cell << (len(self.denoiser.config.block_out_channels) - 1)

    @property
    def unit(self) -> int:
        """A picture's sides must be multiples of this many pixels."""
        return self.cell if isinstance(self.denoiser, UNet2DConditionModel) else self.period

    @property
    def side(self) -> int:
        """Of the square pictures that the model was made for, in pixels."""
        stated = self.denoiser.config.get("sample_size")
        if isinstance(stated, int):
            return stated * self.cell
        return FLUX_SIDE if self.is_flux else OTHER_SIDE

    @property
    def channels(self) -> int:
        return int(self.denoiser.config.in_channels) // (FLUX_PATCH**2 if self.is_flux else 1)

    @property
    def classes(self) -> int:
        return int(self.denoiser.config.get("num_class_embeds") or 1) - 1

    @property
    def guided(self) -> bool:
        """Whether drawing runs the denoiser a second time, without the condition."""
        return bool(self.pipeline or self.classes) and not self.is_flux

    def encode(self, image: Image.Image) -> Tensor:
        return self.autoencoder.encode(image) if self.autoencoder else to_tensor(image)

    def difference(self, first: Image.Image, second: Image.Image) -> Tensor:
        if self.autoencoder:
            return self.autoencoder.difference(first, second)
        return to_tensor(first) - to_tensor(second)

    def decode(self, planes: Tensor, *, keep: bool = True) -> Image.Image:
        return self.autoencoder.decode(planes, keep=keep) if self.autoencoder else to_image(planes)

    def condition(self, caption: str = "", label: int = 0) -> Condition:
        """For one picture. Labels count from 1, and the defaults mean 'no condition'."""
        found = {"class_labels": torch.tensor([label])} if self.classes else {}
        if self.pipeline:
            found |= {name: tensor.cpu() for name, tensor in self._embed(caption).items()}
        elif isinstance(self.denoiser, UNet2DConditionModel):
            width = self.denoiser.config.cross_attention_dim
            found["encoder_hidden_states"] = torch.zeros(1, 1, width)
        return found

    def predict(
        self, noisy: Tensor, times: Tensor, given: Condition, through: Any = None
    ) -> Tensor:
        """The denoiser's output, in float32 and shaped like `noisy`.

        `given` may hold Flux's `guidance`. `through` is the denoiser as wrapped for training.
        """
        self.activate()
        device, dtype = self.memory.bring(self.denoiser), self.denoiser.dtype
        network, (count, _, height, width) = through or self.denoiser, noisy.shape
        noisy, times = noisy.to(device, dtype), times.to(device)
        given = {
            name: tensor.to(device, dtype if tensor.is_floating_point() else None)
            for name, tensor in given.items()
        }
        if self.is_flux:
            return self._predict_flux(network, noisy, times, given).float()
        if self.is_sdxl:
            size = [height * self.cell, width * self.cell]
            uncropped = torch.tensor([[*size, 0, 0, *size]] * count, device=device, dtype=dtype)
            added = {"text_embeds": given.pop("pooled"), "time_ids": uncropped}
            output: Tensor = network(noisy, times, **given, added_cond_kwargs=added).sample
        else:
            output = network(noisy, times, **given).sample
        return output.float()

    def _predict_flux(self, network: Any, noisy: Tensor, times: Tensor, given: Condition) -> Tensor:
        count, _, height, width = noisy.shape
        rows, columns = height // FLUX_PATCH, width // FLUX_PATCH
        places = torch.cartesian_prod(torch.arange(1), torch.arange(rows), torch.arange(columns))
        guidance = given.get("guidance", noisy.new_full([count], TRAINING_GUIDANCE))
        text = given["encoder_hidden_states"]
        tokens = network(
            hidden_states=torch.pixel_unshuffle(noisy, FLUX_PATCH).flatten(2).transpose(1, 2),
            timestep=times.expand(count) / len(self.schedule),
            guidance=guidance if self.denoiser.config.guidance_embeds else None,
            pooled_projections=given["pooled"],
            encoder_hidden_states=text,
            txt_ids=text.new_zeros(text.shape[1], 3),
            img_ids=places.to(noisy),
        ).sample
        return torch.pixel_shuffle(tokens.transpose(1, 2).unflatten(2, (rows, columns)), FLUX_PATCH)

    @torch.no_grad()
    def _embed(self, caption: str) -> Condition:
        self.activate()
        device = self.memory.bring(*list(self.networks.values())[1:])
        if self.is_flux:
            longest = self.pipeline.tokenizer_2.model_max_length
            text, pooled, _ = self.pipeline.encode_prompt(
                caption, device=device, max_sequence_length=min(longest, FLUX_TOKENS)
            )
        elif self.is_sdxl:
            text, _, pooled, _ = self.pipeline.encode_prompt(
                caption, device=device, do_classifier_free_guidance=False
            )
        else:
            return {
                "encoder_hidden_states": self.pipeline.encode_prompt(caption, device, 1, False)[0]
            }
        return {"encoder_hidden_states": text, "pooled": pooled}


def stack(conditions: list[Condition]) -> Condition:
    return {name: torch.cat([c[name] for c in conditions]) for name in conditions[0]}
