"""How a model mixes a picture with noise, and what it is trained to say about the mixture.

At each time, noisy = kept * clean + spread * noise. A model gives the noise (`epsilon`), the clean
picture (`sample`), kept * noise - spread * clean (`v_prediction`) or noise - clean (`flow`).
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor


@dataclass(frozen=True)
class Schedule:
    scheduler: Any
    """A DDPMScheduler, or for flow matching a FlowMatchEulerDiscreteScheduler."""

    def __len__(self) -> int:
        return int(self.scheduler.config.num_train_timesteps)

    @property
    def prediction(self) -> str:
        flows = not hasattr(self.scheduler, "alphas_cumprod")
        return "flow" if flows else str(self.scheduler.config.prediction_type)

    def time_at(self, ratio: float) -> int:
        """The time at which spread / kept is nearest to `ratio`. It means the same in any model."""
        kept, spread = self._shares(torch.arange(len(self)))
        return int((spread / kept - ratio).abs().argmin())

    def noised(self, clean: Tensor, noise: Tensor, times: Tensor) -> Tensor:
        """Pictures are (batch, channels, height, width), and times (batch,)."""
        kept, spread = self._shares(times)
        return kept * clean + spread * noise

    def target(self, clean: Tensor, noise: Tensor, times: Tensor) -> Tensor:
        """What a perfect model would give."""
        if self.prediction == "v_prediction":
            kept, spread = self._shares(times)
            return kept * noise - spread * clean
        if self.prediction == "flow":
            return noise - clean
        return clean if self.prediction == "sample" else noise

    def clean_guess(self, noisy: Tensor, output: Tensor, times: Tensor) -> Tensor:
        """The picture that a model's output stands for."""
        kept, spread = self._shares(times)
        if self.prediction == "epsilon":
            return (noisy - spread * output) / kept
        if self.prediction == "v_prediction":
            return kept * noisy - spread * output
        return output if self.prediction == "sample" else noisy - spread * output

    def _shares(self, times: Tensor) -> tuple[Tensor, Tensor]:
        times = times.reshape(-1, 1, 1, 1)
        if self.prediction == "flow":
            return 1 - times / len(self), times / len(self)
        power = self.scheduler.alphas_cumprod.to(times.device)[times]
        return power**0.5, (1 - power) ** 0.5
