"""The signature extractor's last step, which takes a picture's own bias out of each feature.

Upright strokes, or light from above, show in many bands and couplings at once. No sign uses most
of those, so they predict the bias in the ones that carry the mark. No key is involved.
"""

import math

import torch
from torch import Tensor, nn

from coprguard_cli.images.picture import Pixels
from coprguard_cli.mark.v1 import MIRROR, SIGNATURE_SIZE
from coprguard_cli.mark.versions import CURRENT
from coprguard_cli.progress import Progress
from coprguard_cli.training.watermark.signature import GRID, CrossSpectra, placement

RIDGE = 1.0
"""Strong, because the mark leaks into the unused slots, and a closer fit would cancel it too."""


@torch.no_grad()
def slots(views: list[Pixels], progress: Progress) -> Tensor:
    spectra, rows = CrossSpectra(), []
    for view in views:
        rows.append(spectra(torch.from_numpy(CURRENT.canvas.tiles(view))).mean(0))
        progress("Measuring the pictures' own bias", len(rows), len(views))
    return torch.stack(rows)


@torch.no_grad()
def fit(unmarked: Tensor) -> nn.Linear:
    """A ridge regression for each harmonic and phase, as these hardly mix."""
    head = nn.Linear(math.prod(GRID), SIGNATURE_SIZE)
    head.weight[:] = placement()
    for block in torch.arange(math.prod(GRID)).reshape(GRID).permute(0, 3, 1, 2).flatten(2):
        for places in block:
            signs = head.weight[:, places].any(dim=1).nonzero()[:, 0]
            if len(signs):
                used = head.weight[signs][:, places]
                # An offset in a feature that a mirror reverses would favour left over right.
                offset = float(MIRROR[signs[0]] > 0)
                weight, head.bias[signs] = _less_predicted(used, unmarked[:, places], offset)
                head.weight[signs[:, None], places] = weight
    return head


@torch.no_grad()
def bias_left(head: nn.Linear, unmarked: Tensor) -> float:
    """The features' rms in unmarked pictures, as a share of what it is without the regression."""
    return round(float(head(unmarked).norm() / (unmarked @ placement().T).norm()), 2)


def _less_predicted(used: Tensor, rows: Tensor, offset: float) -> tuple[Tensor, Tensor]:
    unused = torch.linalg.svd(used).Vh[len(used) :]
    predictors = nn.functional.pad(rows @ unused.T, (0, 1), value=offset)
    moments = predictors.T @ predictors
    moments += RIDGE * moments.diagonal().mean() * torch.eye(len(moments))
    slopes = torch.linalg.solve(moments, predictors.T @ rows @ used.T)
    return used - slopes[:-1].T @ unused, -slopes[-1] * offset
