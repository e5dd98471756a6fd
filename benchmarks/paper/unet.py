"""A diffusion U-Net that one core can train in minutes, and its samplers.

It works on the principal components of small patches, each preconditioned by its own deviation as
in Karras et al. (2022). Nothing is dropped, so the noise is plain white noise on the pixels. No
part of it knows of a mark. Noise levels (`sigma`) are deviations, for pixels in [-1, 1].
"""

import math
from itertools import pairwise

import torch
from torch import nn
from torch.nn import functional

WIDTHS = 64, 96, 128
EMBEDDING = 64
LOWEST_SIGMA, HIGHEST_SIGMA = 0.006, 100.0
NO_CLASS = 0


class Convolution(nn.Module):
    """Keeps its weights as a matrix, which the Muon optimiser needs."""

    def __init__(self, inputs, outputs, side=3, stride=1, gain=1.0):
        super().__init__()
        self.shape, self.stride = (outputs, side, side, inputs), stride
        fan_in = side * side * inputs
        self.matrix = nn.Parameter(torch.randn(outputs, fan_in) * gain / math.sqrt(fan_in))
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, planes):
        weight = self.matrix.view(self.shape).permute(0, 3, 1, 2)
        return functional.conv2d(planes, weight, self.bias, self.stride, (self.shape[1] - 1) // 2)


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.first, self.second = Convolution(width, width), Convolution(width, width, gain=0)
        self.condition = nn.Linear(EMBEDDING, 2 * width)

    def forward(self, planes, embedding):
        scale, shift = self.condition(embedding)[..., None, None].chunk(2, 1)
        inner = torch.addcmul(shift, self.first(planes), 1 + scale)
        return planes + self.second(functional.silu(inner))


class Attention(nn.Module):
    """One head over the whole frame."""

    def __init__(self, width):
        super().__init__()
        self.enter = Convolution(width, 3 * width, 1)
        self.leave = Convolution(width, width, 1, gain=0)

    def forward(self, planes):
        tokens = self.enter(planes).flatten(2).mT
        query, key, value = functional.layer_norm(tokens, tokens.shape[-1:]).chunk(3, 2)
        mixed = (query @ key.mT / math.sqrt(key.shape[-1])).softmax(-1) @ value
        return planes + self.leave(mixed.mT.unflatten(2, planes.shape[2:]))


class UNet(nn.Module):
    def __init__(self, examples, patch, classes):
        """`examples`, (count, channels, side, side), give the size and the principal components."""
        super().__init__()
        self.patch = patch
        patches = functional.pixel_unshuffle(examples, patch)
        self.shape = channels, *grid = patches.shape[1:]
        rows = patches.movedim(1, -1).flatten(0, 2).double()
        variances, axes = torch.linalg.eigh(rows.T.cov())
        self.register_buffer("mean", rows.mean(0).float())
        self.register_buffer("axes", axes.float())
        self.register_buffer("deviation", variances.sqrt().float()[:, None, None])

        # Convolutions alone cannot tell where in the frame they are, far from its border. So each
        # place has a bias, in deviations, which is taken off the input and added to the output.
        self.positions = nn.Parameter(torch.zeros(*grid, channels))
        self.classes = nn.Embedding(classes + 1, EMBEDDING)
        nn.init.zeros_(self.classes.weight)
        self.level = nn.Linear(EMBEDDING, EMBEDDING)
        self.enter = Convolution(channels, WIDTHS[0], 1)
        self.down_blocks, self.up_blocks = (nn.ModuleList(map(Block, WIDTHS)) for _ in range(2))
        self.shrink = nn.ModuleList(Convolution(a, b, 2, 2) for a, b in pairwise(WIDTHS))
        self.enlarge = nn.ModuleList(
            Convolution(b, 4 * a, 1, gain=0.5) for a, b in pairwise(WIDTHS)
        )
        self.attention = Attention(WIDTHS[-1])
        self.leave = Convolution(WIDTHS[0], 2 * channels, 1, gain=0)

    def components(self, images):
        patches = functional.pixel_unshuffle(images, self.patch).movedim(1, -1)
        return ((patches - self.mean) @ self.axes).movedim(-1, 1)

    def images(self, components):
        patches = components.movedim(1, -1) @ self.axes.T + self.mean
        return functional.pixel_shuffle(patches.movedim(-1, 1), self.patch)

    def forward(self, noisy, sigma, labels):
        """The clean components that it expects. `sigma` is (batch, 1, 1, 1)."""
        total = (sigma**2 + self.deviation**2).sqrt()
        bias = self.positions.movedim(-1, 0) * self.deviation
        scaled = (noisy - bias) / total
        with torch.autocast("cpu", torch.bfloat16):
            gain, offset = self._layers(scaled, sigma.flatten(), labels).float().chunk(2, 1)
        guess = torch.addcmul(scaled * self.deviation, torch.addcmul(offset, gain, scaled), sigma)
        return torch.addcmul(bias, guess, self.deviation / total)

    def _layers(self, scaled, sigma, labels):
        angles = sigma.log()[:, None] * torch.logspace(-1, 0.3, EMBEDDING // 2)
        level = self.level(torch.cat([angles.sin(), angles.cos()], 1))
        embedding = functional.silu(level + self.classes(labels))
        planes, skips = self.enter(scaled), []
        for block, shrink in zip(self.down_blocks, self.shrink, strict=False):
            skips.append(block(planes, embedding))
            planes = shrink(skips[-1])
        planes = self.attention(self.down_blocks[-1](planes, embedding))
        planes = self.up_blocks[-1](planes, embedding)
        for block, enlarge in zip(self.up_blocks[-2::-1], self.enlarge[::-1], strict=True):
            planes = block(skips.pop() + functional.pixel_shuffle(enlarge(planes), 2), embedding)
        return self.leave(planes)

    def loss(self, images, labels):
        """Each component's error over its expected size: between equal weights for pixels, which
        neglect fine detail, and for components, which neglect shapes."""
        clean = self.components(images)
        strata = (torch.arange(len(clean)) + torch.rand(1)) / len(clean)
        sigma = LOWEST_SIGMA * (HIGHEST_SIGMA / LOWEST_SIGMA) ** strata.view(-1, 1, 1, 1)
        denoised = self(torch.addcmul(clean, torch.randn_like(clean), sigma), sigma, labels)
        expected = sigma * self.deviation / (sigma**2 + self.deviation**2).sqrt()
        weight = 1 / (expected * expected.mean(1, keepdim=True))
        return ((denoised - clean).square().mean((2, 3), keepdim=True) * weight).mean()

    @torch.no_grad()
    def denoise(self, labels, sampler, steps, guidance=1.0):
        """Yields each noise level with the components at it, down to 0.

        `sampler` is 'ddim', 'ddpm', or 'dpm' for DPM-Solver++ (2M), which needs the fewest steps.
        """
        sigmas = torch.logspace(math.log10(HIGHEST_SIGMA), math.log10(LOWEST_SIGMA), steps).tolist()
        state, before = torch.randn(len(labels), *self.shape) * HIGHEST_SIGMA, None
        state = state.contiguous(memory_format=torch.channels_last)
        for sigma, lower in pairwise([*sigmas, 0.0]):
            yield sigma, state
            level = torch.full((len(labels), 1, 1, 1), sigma)
            clean = self(state, level, labels)
            if guidance != 1:
                clean = self(state, level, torch.full_like(labels, NO_CLASS)).lerp(clean, guidance)
            kept = lower / sigma
            if sampler == "ddpm":
                noise = torch.randn_like(state) * lower * math.sqrt(1 - kept**2)
                state = clean.lerp(state, kept**2) + noise
            elif sampler == "dpm" and before is not None and lower:
                state = before.lerp(clean, 1.5).lerp(state, kept)
            else:
                state = clean.lerp(state, kept)
            before = clean
        yield 0.0, state
