"""The paper's four losses, with its weights: concealing, revealing, low-frequency and IEM."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from coprguard_cli.mark.embed import PICTURE_AMPLITUDE
from coprguard_cli.mark.v1 import WATERMARK_SIDE
from coprguard_cli.training.watermark.channel import distort
from coprguard_cli.training.watermark.hinet import PictureLayer, dwt, smooth

CONCEALING, REVEALING, LOW_FREQUENCY, RESTORING = 10.0, 1.0, 10.0, 10.0
UNIT = 64.0
"""Levels. In this unit the squared errors weigh about as much as the cosine."""


class Outcome(NamedTuple):
    loss: Tensor
    z: Tensor
    """For each frame."""


def conceal_and_reveal(layer: PictureLayer, frames: Tensor, rooms: Tensor) -> Outcome:
    shape = len(frames), 1, WATERMARK_SIDE, WATERMARK_SIDE
    watermarks = torch.randn(shape, device=frames.device).sign()
    change = layer.hinet(frames, watermarks) * rooms
    change = change * PICTURE_AMPLITUDE * _rms(rooms) / _rms(change)
    # Flat art has room on its hard edges alone, where embedding makes the change larger.
    hardness = (smooth((frames - smooth(frames)).abs()) / 6).clamp(max=1)
    flatness = (1 - 2.5 * rooms.mean((2, 3), keepdim=True)).clamp(min=0)
    change = change * (1 + 12 * torch.rand_like(flatness) * flatness * hardness)
    marked = frames + change
    loss, z = reveal(layer, distort(marked), marked, watermarks)
    low = dwt(dwt(change)[:, :1])[:, :1]  # one level deeper than the paper: resizing keeps level 1
    loss += CONCEALING * (change / UNIT).square().mean()
    return Outcome(loss + LOW_FREQUENCY * (low / UNIT).square().mean(), z)


def reveal(layer: PictureLayer, received: Tensor, marked: Tensor, watermarks: Tensor) -> Outcome:
    restored = layer.iem(received)
    cosine = similarity(layer.hinet.reveal(restored), watermarks)
    revealing = 1 - (cosine.clamp(min=-0.09) + 0.1).sqrt().mean()  # the root favours hard pictures
    restoring = ((restored - marked) / UNIT).square().mean()
    return Outcome(REVEALING * revealing + RESTORING * restoring, cosine.detach() * WATERMARK_SIDE)


def similarity(revealed: Tensor, watermarks: Tensor) -> Tensor:
    return functional.cosine_similarity(revealed.flatten(1), watermarks.flatten(1))


def _rms(planes: Tensor) -> Tensor:
    return (planes.square().mean((2, 3), keepdim=True) + 1e-8).sqrt()
