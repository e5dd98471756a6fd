"""The model to train: a new small one, the paper's, or any base that an audit takes."""

import math
from pathlib import Path
from typing import Any

import torch
from diffusers import DDPMPipeline, DDPMScheduler, UNet2DConditionModel, UNet2DModel

from coprguard_cli.errors import UsageError
from coprguard_cli.generators import bases
from coprguard_cli.generators.autoencoder import Autoencoder
from coprguard_cli.generators.devices import Memory
from coprguard_cli.generators.generator import Generator
from coprguard_cli.generators.schedule import Schedule
from coprguard_cli.training.diffusion.settings import Settings

NEW_MODELS = ("latent", "pixel", "paper")


def load(settings: Settings, classes: int, device: torch.device) -> Generator:
    """Raises UsageError if the model cannot take pictures of the sizes in `settings`."""
    torch.manual_seed(settings.seed)
    memory = Memory(device, math.inf)
    if settings.model in NEW_MODELS:
        is_latent = settings.model == "latent"
        unet = new_unet(settings, classes).to(memory_format=torch.channels_last)
        autoencoder = Autoencoder(device) if is_latent else None
        model = Generator(unet, Schedule(new_scheduler(latent=is_latent)), autoencoder, memory)
    else:
        model = bases.load(settings.model, memory, full_precision=True)
    if settings.crop % model.unit or settings.resolution % model.unit:
        raise UsageError(
            f"For this model, --crop and --resolution must be multiples of {model.unit}."
        )
    return model


def is_text_to_image(name: str) -> bool:
    return name not in NEW_MODELS and bases.is_text_to_image(name)


def save(model: Generator, folder: Path, side: int | None = None) -> None:
    """Save a pipeline that `--model` accepts. A small model records the `side` that it draws at."""
    if side and not model.pipeline:
        model.denoiser.register_to_config(sample_size=side // model.cell)
    model.denoiser.to(memory_format=torch.contiguous_format)  # as safetensors requires
    (model.pipeline or DDPMPipeline(model.denoiser, model.schedule.scheduler)).save_pretrained(
        folder
    )
    model.denoiser.to(memory_format=torch.channels_last)


def new_scheduler(*, latent: bool) -> Any:
    """Stable Diffusion's schedule for latents; the paper's linear one for pixels."""
    if latent:  # by keyword: from_config() takes positional arguments for defaults, and drops them
        return DDPMScheduler(
            beta_start=0.00085, beta_end=0.012, beta_schedule="scaled_linear", clip_sample=False
        )
    return DDPMScheduler(num_train_timesteps=1000, beta_schedule="linear")


def new_unet(settings: Settings, classes: int) -> Any:
    common = {"num_class_embeds": classes + 1 if classes else None}
    if settings.model == "paper":
        return UNet2DModel(
            block_out_channels=tuple(128 * factor for factor in (1, 1, 2, 3, 4)),
            down_block_types=("DownBlock2D",) * 3 + ("AttnDownBlock2D", "DownBlock2D"),
            up_block_types=("UpBlock2D", "AttnUpBlock2D") + ("UpBlock2D",) * 3,
            attention_head_dim=None,  # one head
            **common,
        )
    if settings.model == "pixel":
        return UNet2DModel(
            block_out_channels=(16, 32, 64, 64),
            down_block_types=("DownBlock2D",) * 4,
            up_block_types=("UpBlock2D",) * 4,
            layers_per_block=1,
            norm_num_groups=4,
            attention_head_dim=None,
            **common,
        )
    return UNet2DConditionModel(
        block_out_channels=(64, 96, 128),
        down_block_types=("DownBlock2D", "DownBlock2D", "CrossAttnDownBlock2D"),
        up_block_types=("CrossAttnUpBlock2D", "UpBlock2D", "UpBlock2D"),
        layers_per_block=1,
        norm_num_groups=8,
        cross_attention_dim=16,
        attention_head_dim=2,
        **common,
    )
