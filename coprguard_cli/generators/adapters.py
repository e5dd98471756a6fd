"""Applies a LoRA, LoCon, LoHa, LoKr or DoRA file to a base, so that it can be switched on and off.

diffusers' loader drops DoRA's magnitudes, and may load nothing at all without an error. Either
would read as 'not detected', so here each tensor is applied or the file is refused. A change is
added to its layer's output and not merged, as half-precision weights would round it away.
"""

import json
import math
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

import torch
from lycoris.functional import locon, loha, lokr
from lycoris.functional.general import weight_decompose
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from coprguard_cli.errors import CoprGuardError
from coprguard_cli.generators import files, layer_names
from coprguard_cli.generators.layer_names import Target
from coprguard_cli.text import counted

ROLES = {
    "down": r"(lora_down|lora_A|lora\.down|lora_linear_layer\.down)(\.default)?\.weight",
    "up": r"(lora_up|lora_B|lora\.up|lora_linear_layer\.up)(\.default)?\.weight",
    "mid": r"lora_mid\.weight",
    "magnitude": r"dora_scale|lora_magnitude_vector(\.default)?(\.weight)?",
    "whole": r"diff|w_norm",
    "bias": r"diff_b|b_norm",
    "alpha": "alpha",
}
"""The endings of a tensor's name that trainers use for each part of a change."""
LOW_RANK = ("down", "up", "mid")
HADAMARD = ("hada_w1_b", "hada_w1_a", "hada_w2_b", "hada_w2_a", "hada_t1", "hada_t2")
KRONECKER = ("lokr_w1", "lokr_w1_a", "lokr_w1_b", "lokr_w2", "lokr_w2_a", "lokr_w2_b", "lokr_t2")
"""Each in the order in which LyCORIS takes them."""
ENDINGS = {
    role: re.compile(rf"(.+?)\.(?:{pattern})")
    for role, pattern in (ROLES | {name: name for name in HADAMARD + KRONECKER}).items()
}
SHAPE_ERRORS = (RuntimeError, ValueError, TypeError, AttributeError, IndexError, ZeroDivisionError)


class Adapter:
    """A file's changes, attached to the networks' layers. They act while `on` is true."""

    def __init__(self, path: Path, networks: dict[str, Any]) -> None:
        self.on = True
        tensors, table = load_file(files.weights_file(path)), layer_names.table(networks)
        groups: dict[str, dict[str, Tensor]] = defaultdict(dict)
        unplaced = []
        for name, tensor in tensors.items():
            layer, role = _split(name)
            if "lora_magnitude_vector" in name:  # PEFT's is by output, whatever its shape
                tensor = tensor.flatten()
            if layer_names.flat(layer) in table and role not in groups[layer]:
                groups[layer][role] = tensor
            else:
                unplaced.append(name)
        if unplaced:
            raise CoprGuardError(
                f"{len(unplaced):,} of the {counted(len(tensors), 'tensor')} in {path.name} fit no "
                f"layer of this base, such as {min(unplaced)[:120]}. Either it was made for "
                "another base, or it is of a kind that is not supported. Nothing was tested."
            )

        config, changes = _peft_config(path), []
        for layer, parts in groups.items():
            target = table[layer_names.flat(layer)]
            try:
                scale = _scale(layer, parts, config)
                changes += [
                    _Change(self, target, i, parts, scale) for i in range(len(target.layers))
                ]
            except SHAPE_ERRORS as error:
                raise CoprGuardError(
                    f"The layer {layer[:120]} in {path.name} cannot be applied to this base "
                    f"({error}). Check that it is the right base. Nothing was tested."
                ) from error
        for change in changes:
            change.attach()


def _split(name: str) -> tuple[str, str]:
    """A tensor's layer and role; or two empty strings."""
    name = re.sub(r"processor\.(to_\w+)_lora\.", r"\1.lora.", name)  # diffusers' first format
    name = name.replace(".to_out.lora.", ".to_out.0.lora.")
    matches = ((ending.fullmatch(name), role) for role, ending in ENDINGS.items())
    return next(((match[1], role) for match, role in matches if match), ("", ""))


def _peft_config(path: Path) -> dict[str, Any]:
    """PEFT keeps alpha outside the tensors: in a file beside them, or in the metadata."""
    weights = files.weights_file(path)
    text: str | bytes = files.header(path).metadata.get("lora_adapter_metadata", "{}")
    if weights.stem == "adapter_model" and weights.with_name("adapter_config.json").exists():
        text = weights.with_name("adapter_config.json").read_bytes()
    try:
        return dict(json.loads(text))
    except (ValueError, TypeError, RecursionError) as error:
        raise CoprGuardError(f"The adapter's settings in {path.name} are damaged.") from error


def _scale(layer: str, parts: dict[str, Tensor], config: dict[str, Any]) -> float:
    """Alpha over the rank. A change that is stored whole has no rank, and is not scaled."""
    factors = (parts.get(name) for name in ("down", "hada_w1_b", "lokr_w1_b", "lokr_w2_b"))
    rank = next((len(factor) for factor in factors if factor is not None), None)
    if "alpha" in parts:
        return (float(parts["alpha"]) or rank) / rank if rank else 1.0

    network, _, path = layer.partition(".")
    own = {name.removeprefix(f"{network}."): value for name, value in config.items()}
    rank = rank or own.get("r") or 1
    special = (own.get("alpha_pattern") or {}).items()
    alphas = [alpha for name, alpha in special if f".{path}".endswith(f".{name.lstrip('^')}")]
    alpha = alphas[0] if alphas else own.get("lora_alpha") or own.get("alpha") or rank
    return float(alpha / (math.sqrt(rank) if own.get("use_rslora") else rank))


class _Change(nn.Module):
    """What one layer gains. As the layer's child, it follows it from device to device."""

    def __init__(
        self, adapter: Adapter, target: Target, index: int, parts: dict[str, Tensor], scale: float
    ) -> None:
        super().__init__()
        self.adapter, self.target, self.index, self.scale = adapter, target, index, scale
        self.roles = set(parts) - {"alpha"}
        for role in self.roles:
            self.register_buffer(role, parts[role].to(self.layer.weight.dtype), persistent=False)
        kinds = [set(kind) for kind in (LOW_RANK, HADAMARD, KRONECKER, ["whole"])]
        if not any(self.roles - {"magnitude", "bias"} <= kind for kind in kinds):
            raise ValueError("it mixes several kinds of adapter")
        if not self.weight_change().isfinite().all():
            raise ValueError("some of its values are not numbers")
        if (
            "bias" in self.roles
            and self._own(self._part("bias")).shape != self.layer.weight.shape[:1]
        ):
            raise ValueError("its bias has another size")

    @property
    def layer(self) -> Any:
        return self.target.layers[self.index]

    def attach(self) -> None:
        self.layer.add_module(f"change_{len(self.layer._modules)}", self)
        self.layer.register_forward_hook(self._add)

    def weight_change(self) -> Tensor:
        """In float32, and shaped like the layer's weight."""
        if "down" in self.roles:
            change = locon.diff_weight(*map(self._part, LOW_RANK), backend="torch")
        elif "hada_w1_a" in self.roles:
            change = loha.diff_weight(
                *map(self._part, HADAMARD), gamma=torch.tensor(1), backend="torch"
            )
        elif "whole" in self.roles:
            change = self._part("whole")
        else:
            change = lokr.kron_weight(*map(self._part, KRONECKER), backend="torch")
        weights = [layer.weight for layer in self.target.layers]
        shape = sum(map(len, weights)), *weights[0].shape[1:]
        if (len(change), change.numel()) != (shape[0], math.prod(shape)):
            raise ValueError(f"its shape is {tuple(change.shape)}, and the base's is {shape}")
        change = change.reshape(shape) * self.scale
        if "magnitude" in self.roles:
            weight, magnitude = self._swap(torch.cat(weights).float()), self._part("magnitude")
            by_input = magnitude.dim() > 1 and len(magnitude) == 1  # as early files have it
            magnitude = magnitude.reshape(-1, *[1] * (weight.dim() - 1))
            magnitude = magnitude.transpose(0, 1) if by_input else magnitude
            change = weight_decompose(weight + change, magnitude, 1, not by_input, "torch") - weight
        return self._own(change)

    def _add(self, layer: Any, inputs: tuple[Tensor, ...], output: Tensor) -> Tensor:
        if not self.adapter.on:
            return output
        x, bias = inputs[0], self._own(self.get_buffer("bias")) if "bias" in self.roles else None
        if isinstance(layer, nn.Linear) and self.roles == {"down", "up"}:  # far less work
            down, up = (self.get_buffer(role).flatten(1) for role in ("down", "up"))
            return (
                output + functional.linear(functional.linear(x, down), self._own(up)) * self.scale
            )
        weight = self.weight_change().to(layer.weight.dtype)
        if isinstance(layer, nn.Linear):
            return output + functional.linear(x, weight, bias)
        if isinstance(layer, nn.Conv2d):
            return output + functional.conv2d(x, weight, bias, layer.stride, layer.padding)
        if isinstance(layer, nn.GroupNorm):
            return output + functional.group_norm(x, layer.num_groups, weight, bias, layer.eps)
        if isinstance(layer, nn.LayerNorm):
            return output + functional.layer_norm(x, weight.shape, weight, bias, layer.eps)
        return output + functional.embedding(x, weight)

    def _part(self, role: str) -> Any:
        return self.get_buffer(role).float() if role in self.roles else None

    def _swap(self, rows: Tensor) -> Tensor:
        return rows.roll(len(rows) // 2, 0) if self.target.halves_swapped else rows

    def _own(self, rows: Tensor) -> Tensor:
        """This layer's rows, out of those of the whole target."""
        heights = [len(layer.weight) for layer in self.target.layers]
        return torch.split(self._swap(rows), heights)[self.index]
