"""What happens to a marked frame in training: a resize, JPEG and a stand-in for the autoencoder."""

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from coprguard_cli.mark.v1 import FRAME
from coprguard_cli.training.watermark.hinet import smooth


def distort(frames: Tensor) -> Tensor:
    """Draws from torch's global generator."""

    def up_to(most: float) -> Tensor:
        return most * torch.rand(len(frames), 1, 1, 1, device=frames.device)

    side = 8 * int(torch.randint(FRAME * 2 // 8, FRAME * 3 // 8, ()))
    larger = functional.interpolate(frames, side, mode="bicubic")
    larger = larger + (_jpeg(larger, int(torch.randint(55, 96, ()))) - larger).detach()
    frames = functional.interpolate(larger, FRAME, mode="bilinear", antialias=True)
    # The autoencoder weakens fine detail, and redraws some of it.
    detail = frames - smooth(frames)
    error = smooth(detail.detach().square()).sqrt() * up_to(0.2) + up_to(0.5)
    return frames - detail * (up_to(0.5) - 0.2) + error * torch.randn_like(frames)


def _jpeg(frames: Tensor, quality: int) -> Tensor:
    sheet = frames.detach().round().clamp(0, 255).byte().flatten(0, 2).cpu().numpy()
    coded = cv2.imencode(".jpg", sheet, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    decoded = np.asarray(cv2.imdecode(coded, cv2.IMREAD_GRAYSCALE))
    return torch.from_numpy(decoded).to(frames).reshape(frames.shape)
