"""The paper's four losses, with its weights: concealing, revealing, low-frequency and IEM."""

from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from coprguard_cli.mark.v1 import FRAME, WATERMARK_SIDE
from coprguard_cli.training.watermark.channel import distort
from coprguard_cli.training.watermark.hinet import PictureLayer, dwt

CONCEALING, REVEALING, LOW_FREQUENCY, RESTORING = 10.0, 1.0, 10.0, 10.0
UNIT = 64.0
"""Levels. In this unit the squared errors weigh about as much as the cosine."""


class Outcome(NamedTuple):
    loss: Tensor
    z: Tensor
    """For each frame."""


def conceal_and_reveal(layer: PictureLayer, frames: Tensor, masks: Tensor) -> Outcome:
    """`masks` are in levels, at the size at which `embed` multiplies the pattern by them."""
    shape = len(frames), 1, WATERMARK_SIDE, WATERMARK_SIDE
    watermarks = torch.randn(shape, device=frames.device).sign()
    pattern = layer.embedder(frames, watermarks, _as_frames(masks))
    change = _as_frames(functional.interpolate(pattern, masks.shape[2:], mode="bicubic") * masks)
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


@cache
def _overlaps(side: int) -> Tensor:
    """(FRAME, side): how much of each pixel of a frame comes from each of a plane."""
    return torch.eye(side).repeat_interleave(FRAME, 0).reshape(FRAME, side, side).mean(1)


def _as_frames(planes: Tensor) -> Tensor:
    """By area, as a view is shrunk."""
    shares = _overlaps(planes.shape[2]).to(planes.device)
    return shares @ planes @ shares.T
