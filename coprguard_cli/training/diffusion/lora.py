"""Adds a LoRA to a model for training, and saves it as kohya's trainer would."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import torch
from diffusers import UNet2DModel
from peft import LoraConfig, inject_adapter_in_model
from peft.tuners.lora import LoraLayer
from safetensors.torch import save as serialised

from coprguard_cli import storage
from coprguard_cli.errors import UsageError
from coprguard_cli.generators import layer_names
from coprguard_cli.generators.generator import Generator
from coprguard_cli.generators.metadata import Size
from coprguard_cli.training.diffusion.settings import Adapter, Settings

ATTENTION = ["to_q", "to_k", "to_v", "to_out.0"]
FEED_FORWARD = ["ff.net.0.proj", "ff.net.2"]
PROJECTIONS = ["proj_in", "proj_out", "proj_mlp"]
FLUX_TEXT = ["add_q_proj", "add_k_proj", "add_v_proj", "to_add_out"]
FLUX_TEXT += ["ff_context.net.0.proj", "ff_context.net.2"]
TARGETS: dict[Adapter, list[str]] = {
    "attention": ATTENTION,
    "feed-forward": ATTENTION + FEED_FORWARD,
    "kohya": ATTENTION + FEED_FORWARD + PROJECTIONS + FLUX_TEXT,
    "convolutions": [*ATTENTION, "conv1", "conv2", "conv", "conv_shortcut"],
}


def add(model: Generator, adapter: Adapter, rank: int) -> None:
    """Freeze the denoiser and give it a LoRA; or for `full`, leave it as it is."""
    if adapter == "full":
        return
    if adapter in ("feed-forward", "kohya") and isinstance(model.denoiser, UNet2DModel):
        raise UsageError("This model has no feed-forward layers: choose another --adapter.")
    model.denoiser.requires_grad_(False)
    config = LoraConfig(r=rank, lora_alpha=rank, target_modules=TARGETS[adapter])
    inject_adapter_in_model(config, model.denoiser)


def save(model: Generator, path: Path, metadata: dict[str, str]) -> None:
    """Flux's layers keep diffusers' names, as kohya's stack several that are trained apart here."""
    tensors = {}
    for name, layer in model.denoiser.named_modules():
        if isinstance(layer, LoraLayer):
            theirs = layer_names.stability_name(model.denoiser, name) if model.is_sdxl else name
            stem = ("lora_transformer_" if model.is_flux else "lora_unet_") + layer_names.flat(
                theirs
            )
            tensors[f"{stem}.lora_down.weight"] = layer.lora_A["default"].weight
            tensors[f"{stem}.lora_up.weight"] = layer.lora_B["default"].weight
            tensors[f"{stem}.alpha"] = torch.tensor(float(layer.lora_alpha["default"]))
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    storage.write_atomically(path, serialised(plain, metadata))


def described(
    settings: Settings, captions: list[str], buckets: Sequence[Size] = ()
) -> dict[str, str]:
    """The metadata that kohya's trainer would record of a run."""
    tags = Counter(tag.strip() for caption in captions for tag in caption.split(","))
    listed = {number: {"resolution": size} for number, size in enumerate(buckets)}
    return {
        "ss_network_module": "networks.lora",
        "ss_network_dim": str(settings.rank),
        "ss_network_alpha": str(settings.rank),
        "ss_sd_model_name": Path(settings.model).name,
        "ss_steps": str(settings.steps),
        "ss_learning_rate": str(settings.learning_rate),
        "ss_resolution": str((settings.resolution, settings.resolution)),
        "ss_enable_bucket": str(bool(buckets)),
        "ss_bucket_no_upscale": "False",
        "ss_bucket_info": json.dumps({"buckets": listed}),
        "ss_flip_aug": str(settings.flip),
        "ss_random_crop": str(not settings.whole_frames),
        "ss_dataset_dirs": json.dumps({"pictures": {"n_repeats": 1, "img_count": len(captions)}}),
        "ss_tag_frequency": json.dumps({"pictures": tags}),
    }
