"""The names by which trainers know a model's layers.

Every name is reduced to kohya's form, with underscores for dots. Such a name cannot be parsed
back, so the table is built from the model: each layer under each name that it may have.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from torch import nn

PREFIXES = {
    "unet": ("lora_unet_", "unet_"),
    "transformer": ("lora_unet_", "lora_transformer_", "transformer_"),
    "text_encoder": ("lora_te_", "lora_te1_", "text_encoder_"),
    "text_encoder_2": ("lora_te2_", "lora_te3_", "text_encoder_2_"),
}
DENOISER_PREFIXES = ("", "lycoris_", "lycoris__", "diffusion_model_", "base_model_model_")
"""Those that name no network, and so mean the denoiser."""
LAYERS = (nn.Linear, nn.Conv2d, nn.LayerNorm, nn.GroupNorm, nn.Embedding)

STABILITY_ENDS = {
    "conv_in": "input_blocks.0.0",
    "conv_norm_out": "out.0",
    "conv_out": "out.2",
    "time_embedding.linear_1": "time_embed.0",
    "time_embedding.linear_2": "time_embed.2",
    "add_embedding.linear_1": "label_emb.0.0",
    "add_embedding.linear_2": "label_emb.0.2",
}
STABILITY_RESNET = {
    "norm1": "in_layers.0",
    "conv1": "in_layers.2",
    "time_emb_proj": "emb_layers.1",
    "norm2": "out_layers.0",
    "conv2": "out_layers.3",
    "conv_shortcut": "skip_connection",
}
FLUX_ENDS = {
    "img_in": "x_embedder",
    "txt_in": "context_embedder",
    "time_in.in_layer": "time_text_embed.timestep_embedder.linear_1",
    "time_in.out_layer": "time_text_embed.timestep_embedder.linear_2",
    "vector_in.in_layer": "time_text_embed.text_embedder.linear_1",
    "vector_in.out_layer": "time_text_embed.text_embedder.linear_2",
    "guidance_in.in_layer": "time_text_embed.guidance_embedder.linear_1",
    "guidance_in.out_layer": "time_text_embed.guidance_embedder.linear_2",
    "final_layer.linear": "proj_out",
}
FLUX_DOUBLE = {
    "img_mod.lin": ["norm1.linear"],
    "txt_mod.lin": ["norm1_context.linear"],
    "img_attn.qkv": ["attn.to_q", "attn.to_k", "attn.to_v"],
    "txt_attn.qkv": ["attn.add_q_proj", "attn.add_k_proj", "attn.add_v_proj"],
    "img_attn.proj": ["attn.to_out.0"],
    "txt_attn.proj": ["attn.to_add_out"],
    "img_mlp.0": ["ff.net.0.proj"],
    "img_mlp.2": ["ff.net.2"],
    "txt_mlp.0": ["ff_context.net.0.proj"],
    "txt_mlp.2": ["ff_context.net.2"],
}
FLUX_SINGLE = {
    "modulation.lin": ["norm.linear"],
    "linear1": ["attn.to_q", "attn.to_k", "attn.to_v", "proj_mlp"],
    "linear2": ["proj_out"],
}


@dataclass(frozen=True)
class Target:
    """What a trainer sees as one layer."""

    layers: tuple[Any, ...]
    """Several where Flux's own code stacks them into one matrix."""
    halves_swapped: bool = False
    """Flux's last modulation gives shift then scale, and diffusers' the reverse."""


def flat(name: str) -> str:
    return name.replace(".", "_")


def table(networks: dict[str, Any]) -> dict[str, Target]:
    """Every layer of a generator's networks, by flat name."""
    found: dict[str, Target] = {}
    for part, network in networks.items():
        prefixes = PREFIXES[part] + (() if part.startswith("text") else DENOISER_PREFIXES)
        for name, target in _targets(part, network):
            found |= {prefix + flat(name): target for prefix in prefixes}
    return found


def stability_name(unet: Any, name: str) -> str:
    """A layer's name in Stability's own U-Net, which kohya uses for SDXL."""
    match = re.fullmatch(r"(down|mid|up)_blocks?\.(?:(\d+)\.)?(\w+)\.(\d+)\.(.+)", name)
    if not match:
        return STABILITY_ENDS.get(name, name)
    way, level, kind, index, rest = match[1], int(match[2] or 0), match[3], int(match[4]), match[5]
    rest = STABILITY_RESNET.get(rest, rest) if kind == "resnets" else rest
    attends = int(kind == "attentions")
    if way == "mid":
        return f"middle_block.{2 * index + attends}.{rest}"
    per_level = len(unet.up_blocks[0].resnets)
    if kind == "downsamplers":
        return f"input_blocks.{per_level * (level + 1)}.0.op"
    if kind == "upsamplers":
        place = 1 + hasattr(unet.up_blocks[level], "attentions")
        return f"output_blocks.{per_level * (level + 1) - 1}.{place}.conv"
    if way == "down":
        return f"input_blocks.{per_level * level + index + 1}.{attends}.{rest}"
    return f"output_blocks.{per_level * level + index}.{attends}.{rest}"


def _targets(part: str, network: Any) -> Iterator[tuple[str, Target]]:
    layers = {name: m for name, m in network.named_modules() if isinstance(m, LAYERS)}
    for name, layer in layers.items():
        yield name, Target((layer,))
        if part == "unet":
            yield stability_name(network, name), Target((layer,))
        elif part != "transformer":  # transformers has dropped this level from some encoders
            yield f"text_model.{name}", Target((layer,))
    if part != "transformer":
        return
    yield "final_layer.adaLN_modulation.1", Target((layers["norm_out.linear"],), True)
    for theirs, ours in FLUX_ENDS.items():
        if ours in layers:
            yield theirs, Target((layers[ours],))
    for kind, blocks, names in [
        ("double_blocks", network.transformer_blocks, FLUX_DOUBLE),
        ("single_blocks", network.single_transformer_blocks, FLUX_SINGLE),
    ]:
        for number, block in enumerate(blocks):
            for theirs, parts in names.items():
                yield f"{kind}.{number}.{theirs}", Target(tuple(map(block.get_submodule, parts)))
