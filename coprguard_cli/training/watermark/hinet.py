"""The picture layer: a slim HiNet, its steering by the visibility mask, and the U-Net IEM.

Planes are (batch, 1, FRAME, FRAME), in levels.
"""

import copy

import pywt
import torch
from torch import Tensor, nn
from torch.nn import functional

BLOCKS, GROWTH = 3, 16
SUBBANDS = 4
CREST = 1.8
"""The pattern's peaks, over its rms."""


def _haar_kernels() -> Tensor:
    low, high = (torch.tensor(taps) for taps in pywt.Wavelet("haar").filter_bank[2:])
    return torch.stack([torch.outer(a, b) for a in (low, high) for b in (low, high)])[:, None]


HAAR = _haar_kernels()


def dwt(plane: Tensor) -> Tensor:
    return functional.conv2d(plane, HAAR.to(plane.device), stride=2)


def idwt(subbands: Tensor) -> Tensor:
    return functional.conv_transpose2d(subbands, HAAR.to(subbands.device), stride=2)


def smooth(planes: Tensor) -> Tensor:
    return functional.avg_pool2d(planes, 3, 1, 1, count_include_pad=False)


def contrast_normalised(subbands: Tensor) -> tuple[Tensor, Tensor]:
    """Detail over local contrast, with the contrast as a fifth channel; and the contrast."""
    low, high = subbands.split([1, 3], 1)
    detail = torch.cat([(low - smooth(low)) / 2, high], 1)
    contrast = (smooth(detail.square().mean(1, keepdim=True)) + 1).sqrt()
    return torch.cat([detail / contrast, 2 / contrast.sqrt()], 1), contrast


class Dense(nn.Module):
    """Three densely connected convolutions."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(inputs, GROWTH, 3, padding=1)
        self.second = nn.Conv2d(GROWTH, GROWTH, 3, padding=1)
        self.last = nn.Conv2d(2 * GROWTH, outputs, 1)
        self.direct = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)

    def forward(self, planes: Tensor) -> Tensor:
        first = functional.leaky_relu(self.first(planes), 0.2)
        second = functional.leaky_relu(self.second(first), 0.2)
        result: Tensor = self.last(torch.cat([first, second], 1)) + self.direct(planes)
        return result


class Coupling(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conceal = Dense(SUBBANDS, SUBBANDS)
        self.modulate = Dense(SUBBANDS + 1, 2 * SUBBANDS)

    def forward(self, cover: Tensor, secret: Tensor) -> tuple[Tensor, Tensor]:
        cover = cover + self.conceal(secret)
        log_scale, shift = self._affine(cover)
        return cover, secret * log_scale.exp() + shift

    def reverse(self, cover: Tensor, secret: Tensor) -> tuple[Tensor, Tensor]:
        log_scale, shift = self._affine(cover)
        secret = (secret - shift) * (-log_scale).exp()
        return cover - self.conceal(secret), secret

    def _affine(self, cover: Tensor) -> tuple[Tensor, Tensor]:
        scale, shift = self.modulate(contrast_normalised(cover)[0]).split(SUBBANDS, 1)
        return 4 * scale.sigmoid() - 2, shift


class HiNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(Coupling() for _ in range(BLOCKS))

    def forward(self, frame: Tensor, watermark: Tensor) -> Tensor:
        """The change that hides a half-size watermark. In Haar bands; its scale is free."""
        original = cover = dwt(frame)
        secret = functional.pad(watermark, (0, 0, 0, 0, 0, SUBBANDS - 1))  # its own low band
        for block in self.blocks:
            cover, secret = block(cover, secret)
        return cover - original

    def reveal(self, frame: Tensor) -> Tensor:
        """Zeros stand for the discarded output, where the paper draws noise, so scores repeat."""
        cover = dwt(frame)
        secret = cover * 0
        for block in reversed(self.blocks):
            assert isinstance(block, Coupling)
            cover, secret = block.reverse(cover, secret)
        return secret[:, :1]


def _stage(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, stride, 1), nn.LeakyReLU(0.2))


class IEM(nn.Module):
    """Restores the marked frame after an autoencoder. It starts as the identity."""

    def __init__(self) -> None:
        super().__init__()
        self.enter = _stage(SUBBANDS + 1, 16)
        self.bottom = nn.Sequential(_stage(16, 32, 2), _stage(32, 16), nn.Upsample(scale_factor=2))
        self.leave = _stage(32, 16)
        self.last = nn.Conv2d(16, SUBBANDS, 1, bias=False)
        nn.init.zeros_(self.last.weight)

    def forward(self, frame: Tensor) -> Tensor:
        normalised, contrast = contrast_normalised(dwt(frame))
        upper = self.enter(normalised)
        correction = self.last(self.leave(torch.cat([upper, self.bottom(upper)], 1)))
        return frame + idwt(correction * contrast)


class PictureEmbedder(nn.Module):
    """A HiNet's change, steered to where the mask lets it through and the extractor can read it."""

    def __init__(self, hinet: HiNet) -> None:
        super().__init__()
        self.hinet = hinet
        self.guide = nn.Sequential(_stage(2 * SUBBANDS + 2, 24), _stage(24, 24))
        self.gains = nn.Conv2d(24, GROWTH, 1)
        self.carriers = nn.Conv2d(SUBBANDS + 1, GROWTH, 3, padding=1, bias=False)
        self.last = nn.Conv2d(GROWTH, SUBBANDS, 3, padding=1, bias=False)
        nn.init.zeros_(self.last.weight)

    def forward(self, frame: Tensor, watermark: Tensor, mask: Tensor) -> Tensor:
        """A pattern with an rms near 1 where `mask`, in levels, is not zero."""
        draft = self.hinet(frame, watermark)
        draft = draft / rms(draft)
        normalised, contrast = contrast_normalised(dwt(frame))
        room = dwt(mask)
        share = room / (smooth(room[:, :1]) + 0.2)
        guide = self.guide(torch.cat([normalised, share, torch.tanh(room[:, :1] / contrast)], 1))
        steered = self.last(self.gains(guide) * self.carriers(torch.cat([draft, watermark], 1)))
        pattern = idwt(draft + steered)
        for _ in range(2):  # capping the peaks lowers the rms, which the second pass restores
            pattern = pattern * (1.2 * rms(mask) / rms(pattern * mask))
            pattern = CREST * torch.tanh(pattern / CREST)
        return pattern


def rms(planes: Tensor) -> Tensor:
    return (planes.square().mean((1, 2, 3), keepdim=True) + 1e-8).sqrt()


class PictureLayer(nn.Module):
    """As it starts, the embedder and the extractor are one HiNet, run forwards and backwards."""

    def __init__(self) -> None:
        super().__init__()
        self.hinet, self.iem = HiNet(), IEM()
        self.embedder = PictureEmbedder(self.hinet)

    def freeze_extractor(self, weights: dict[str, Tensor]) -> None:
        """Take on an extractor's weights for good. The embedder goes on from a copy of them."""
        self.load_state_dict(weights, strict=False)
        self.embedder.hinet = copy.deepcopy(self.hinet)
        self.hinet.requires_grad_(False)
        self.iem.requires_grad_(False)
