"""The training loop. Each step is a function of the seed, so a resumed run equals a whole one."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator
from torch import Tensor
from torch.nn.functional import mse_loss

from coprguard_cli.generators.generator import Condition, Generator, stack
from coprguard_cli.progress import Progress
from coprguard_cli.training import loop
from coprguard_cli.training.diffusion.settings import Settings

CHECKPOINT_STEPS = 200
UNCONDITIONED_SHARE = 0.1


@dataclass(frozen=True)
class Example:
    views: list[Tensor]
    """Latents or pixels, (channels, height, width): the picture, and its mirror if flips are on."""
    condition: Condition


def fit(
    model: Generator,
    examples: list[Example],
    settings: Settings,
    checkpoint: Path | None,
    accelerator: Accelerator,
    progress: Progress,
    *,
    cropped: bool = True,
) -> None:
    """Unless `cropped`, it trains on whole views, and each batch comes from one bucket."""
    model.memory.bring(model.denoiser)
    trained = [weight for weight in model.denoiser.parameters() if weight.requires_grad]
    adam = torch.optim.Adam(trained, settings.learning_rate, fused=True)
    start = loop.resume(checkpoint, model.denoiser, adam) if checkpoint else 0
    wrapped, optimiser = accelerator.prepare(model.denoiser.train(), adam)
    unconditioned, side = model.condition(), settings.crop // model.cell if cropped else None

    for step in range(start, settings.steps):
        chance = np.random.default_rng([settings.seed, step, accelerator.process_index])
        torch.manual_seed(int(chance.integers(2**31)))
        chosen = [examples[i] for i in chance.integers(len(examples), size=settings.batch)]
        if not cropped:
            bucket = [one for one in examples if one.views[0].shape == chosen[0].views[0].shape]
            chosen[1:] = [bucket[i] for i in chance.integers(len(bucket), size=len(chosen) - 1)]
        clean = torch.stack([_crop(example, side, chance) for example in chosen])
        clean = clean.to(accelerator.device, memory_format=torch.channels_last)
        conditions = [
            unconditioned if chance.random() < UNCONDITIONED_SHARE else example.condition
            for example in chosen
        ]
        noise = torch.randn_like(clean)
        times = torch.randint(len(model.schedule), (len(clean),), device=clean.device)
        noisy = model.schedule.noised(clean, noise, times)

        if settings.decay:
            rate = loop.learning_rate(settings.learning_rate, step, settings.steps)
            optimiser.param_groups[0]["lr"] = rate
        predicted = model.predict(noisy, times, stack(conditions), through=wrapped)
        accelerator.backward(mse_loss(predicted, model.schedule.target(clean, noise, times)))
        accelerator.clip_grad_norm_(trained, 1.0)
        optimiser.step()
        optimiser.zero_grad()

        done = step + 1
        is_due = done % CHECKPOINT_STEPS == 0 or done == settings.steps
        if checkpoint and is_due and accelerator.is_main_process:
            loop.save(checkpoint, done, model.denoiser, adam)
        progress("Training", done, settings.steps)
    model.denoiser = accelerator.unwrap_model(wrapped, keep_fp32_wrapper=False).eval()
    accelerator.wait_for_everyone()
    accelerator.free_memory()


def _crop(example: Example, side: int | None, chance: np.random.Generator) -> Tensor:
    view = example.views[chance.integers(len(example.views))]
    if side is None:
        return view
    top, left = (chance.integers(length - side + 1) for length in view.shape[1:])
    return view[:, top : top + side, left : left + side]
