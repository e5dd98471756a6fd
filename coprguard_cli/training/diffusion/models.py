"""The model under test: a new small one, the paper's, or a pipeline from the hub or a folder."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from diffusers import (
    DDPMPipeline,
    DDPMScheduler,
    DiffusionPipeline,
    StableDiffusionPipeline,
    UNet2DConditionModel,
    UNet2DModel,
)
from diffusers.utils.logging import disable_progress_bar
from peft import LoraConfig, inject_adapter_in_model
from PIL import Image
from torch import Tensor

from coprguard_cli.errors import CoprGuardError, UsageError
from coprguard_cli.training.autoencoder import Autoencoder, to_image, to_tensor
from coprguard_cli.training.diffusion.settings import Adapter, Settings

ATTENTION = ["to_q", "to_k", "to_v", "to_out.0"]
FEED_FORWARD = ["ff.net.0.proj", "ff.net.2"]
LORA_TARGETS: dict[Adapter, list[str]] = {
    "attention": ATTENTION,
    "feed-forward": ATTENTION + FEED_FORWARD,
    "convolutions": [*ATTENTION, "conv1", "conv2", "conv", "conv_shortcut"],
}
LATENT_CHANNELS = 4
NEW_MODELS = ("latent", "pixel", "paper")


@dataclass
class Model:
    unet: Any
    scheduler: Any
    autoencoder: Autoencoder | None
    pipeline: Any = None
    """The Stable Diffusion pipeline, for its text encoder."""

    @property
    def cell(self) -> int:
        """Pixels along one side of what the U-Net sees as a pixel."""
        if self.pipeline:
            return int(self.pipeline.vae_scale_factor)
        return 8 if self.autoencoder else 1

    @property
    def classes(self) -> int:
        return int(self.unet.config.num_class_embeds or 1) - 1

    @property
    def guided(self) -> bool:
        return bool(self.pipeline or self.classes)

    def encode(self, image: Image.Image) -> Tensor:
        return self.autoencoder.encode(image) if self.autoencoder else to_tensor(image)

    def decode(self, planes: Tensor) -> Image.Image:
        return self.autoencoder.decode(planes) if self.autoencoder else to_image(planes)

    def condition(self, caption: str = "", label: int = 0) -> dict[str, Tensor]:
        """The U-Net's extra arguments for one picture. The defaults mean 'no condition'."""
        found = {}
        if self.classes:
            found["class_labels"] = torch.tensor([label])
        if self.pipeline:
            with torch.no_grad():
                text, _ = self.pipeline.encode_prompt(caption, self.pipeline.device, 1, False)
            found["encoder_hidden_states"] = text
        elif isinstance(self.unet, UNet2DConditionModel):
            found["encoder_hidden_states"] = torch.zeros(1, 1, self.unet.config.cross_attention_dim)
        return found

    def add_adapter(self, adapter: Adapter, rank: int) -> None:
        if adapter == "full":
            return
        if adapter == "feed-forward" and not isinstance(self.unet, UNet2DConditionModel):
            raise UsageError("This model has no feed-forward layers: choose another --adapter.")
        self.unet.requires_grad_(False)
        config = LoraConfig(r=rank, lora_alpha=rank, target_modules=LORA_TARGETS[adapter])
        inject_adapter_in_model(config, self.unet)

    def save(self, folder: Path) -> None:
        """Save a pipeline that `--model` accepts."""
        self.unet.to(memory_format=torch.contiguous_format)  # as safetensors requires
        (self.pipeline or DDPMPipeline(self.unet, self.scheduler)).save_pretrained(folder)
        self.unet.to(memory_format=torch.channels_last)


def stack(conditions: list[dict[str, Tensor]], device: torch.device) -> dict[str, Tensor]:
    return {name: torch.cat([c[name] for c in conditions]).to(device) for name in conditions[0]}


def load(settings: Settings, classes: int, device: torch.device) -> Model:
    torch.manual_seed(settings.seed)
    disable_progress_bar()
    if settings.model in NEW_MODELS:
        unet = new_unet(settings, classes)
        scheduler = new_scheduler(latent=settings.model == "latent")
    else:
        try:
            if "text_encoder" in DiffusionPipeline.load_config(settings.model):
                return _stable_diffusion(settings.model, device)
            pipeline = DDPMPipeline.from_pretrained(settings.model)
        except (OSError, ValueError) as error:
            raise CoprGuardError(f"Could not load the model {settings.model}: {error}") from error
        unet, scheduler = pipeline.unet, pipeline.scheduler
    autoencoder = Autoencoder(device) if unet.config.in_channels == LATENT_CHANNELS else None
    return Model(unet.to(device, memory_format=torch.channels_last), scheduler, autoencoder)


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


def _stable_diffusion(name: str, device: torch.device) -> Model:
    pipeline = StableDiffusionPipeline.from_pretrained(
        name, safety_checker=None, requires_safety_checker=False
    ).to(device)
    scheduler = DDPMScheduler.from_config(pipeline.scheduler.config, clip_sample=False)
    return Model(pipeline.unet, scheduler, Autoencoder(device, name, "vae"), pipeline)
