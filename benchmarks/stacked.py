"""Trains several adapters on one base at once, which takes a graphics card little longer than one.

Each has its own weights, pictures and noise. They share the order of the pictures and the
timesteps. To the training loop they are one model, whose latents lie side by side as channels.
"""

import copy

import torch
from peft.tuners.lora import LoraLayer
from torch import nn

from coprguard_cli.generators import devices
from coprguard_cli.generators.generator import Generator


class Stack(nn.Module):
    """Takes the place of one of PEFT's layers, and starts each adapter as that did."""

    def __init__(self, layer, count):
        super().__init__()
        self.base = layer.base_layer
        self.down = nn.Parameter(layer.lora_A["default"].weight.T.repeat(count, 1, 1))
        self.up = nn.Parameter(layer.lora_B["default"].weight.T.repeat(count, 1, 1))

    def forward(self, x):
        plain = self.base(x)
        rows, plain_rows = (t.reshape(len(self.down), -1, t.shape[-1]) for t in (x, plain))
        return torch.baddbmm(plain_rows, torch.bmm(rows, self.down), self.up).view(plain.shape)


class Stacked(Generator):
    def __init__(self, model, count):
        """`model` has a new LoRA, on linear layers alone."""
        super().__init__(**vars(model))
        self._single, self._count, self._pairs = model, count, []
        self.denoiser = copy.deepcopy(model.denoiser)
        for name, layer in model.denoiser.named_modules():
            if isinstance(layer, LoraLayer):
                self._pairs.append((layer, Stack(self.denoiser.get_submodule(name), count)))
                self.denoiser.set_submodule(name, self._pairs[-1][1])
        halved = devices.has_bfloat16(model.memory.device)  # as kohya holds the base
        for weight in self.denoiser.parameters():
            if halved and not weight.requires_grad:
                weight.data = weight.data.bfloat16()

    def predict(self, noisy, times, given, through=None):
        each = torch.cat(noisy.chunk(self._count, 1))
        given = {name: torch.cat([tensor] * self._count) for name, tensor in given.items()}
        outputs = super().predict(each, times.repeat(self._count), given, through)
        return torch.cat(outputs.chunk(self._count), 1)

    def each(self):
        """The single model, with each adapter in turn."""
        for number in range(self._count):
            for layer, stack in self._pairs:
                layer.lora_A["default"].weight.data = stack.down[number].T
                layer.lora_B["default"].weight.data = stack.up[number].T
            yield self._single
