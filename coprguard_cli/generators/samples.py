"""The images that an audit draws. Their prompts and seeds are fixed before any is seen."""

import io
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

from coprguard_cli.errors import CoprGuardError
from coprguard_cli.generators import sampling
from coprguard_cli.generators.generator import Generator
from coprguard_cli.generators.metadata import Training
from coprguard_cli.generators.probe import SMALLEST_SIDE
from coprguard_cli.generators.work import Work, digest
from coprguard_cli.progress import Progress

STEPS = 25
TEXT_GUIDANCE, FLUX_GUIDANCE, CLASS_GUIDANCE = 5.0, 3.5, 1.8
DISTILLED_STEPS = 4
"""For Flux.1 schnell, which takes no guidance."""


def plan(model: Generator, training: Training) -> sampling.Sampling:
    """Squares of the area that the model was trained at."""
    areas = [width * height for width, height in training.buckets]
    side = round(max(areas) ** 0.5) if areas else max(model.side, SMALLEST_SIDE)
    tile = model.side if model.side < SMALLEST_SIDE else model.period
    side = max(1, round(side / tile)) * tile
    across = side // tile if model.side < SMALLEST_SIDE else 1
    if model.is_flux:
        steps = STEPS if model.denoiser.config.guidance_embeds else DISTILLED_STEPS
        return sampling.Sampling(side, steps, FLUX_GUIDANCE, across=across)
    guidance = TEXT_GUIDANCE if model.pipeline else CLASS_GUIDANCE
    return sampling.Sampling(side, STEPS, guidance, across=across)


def draw(
    model: Generator,
    how: sampling.Sampling,
    prompts: Sequence[str],
    count: int,
    work: Work,
    progress: Progress,
    name: str = "model",
) -> list[Path]:
    """Image n has seed n, and the prompts take turns. `name` tells the base's from the model's."""
    condition = cache(model.condition)

    def png(number: int) -> bytes:
        wanted = condition(prompts[number % len(prompts)], 1 + number % max(model.classes, 1))
        for _, state in sampling.denoise(model, how, wanted, condition(), number):
            planes = state
            progress(f"Drawing with the {name}", number, count)
        if not planes.isfinite().all():
            raise CoprGuardError("The model gives no numbers on this device: try --device cpu.")
        buffer = io.BytesIO()
        model.decode(planes, keep=False).save(buffer, "PNG", compress_level=1)
        return buffer.getvalue()

    folder = f"{name}-samples-{digest(how, list(prompts))[:8]}"
    return [work.file(f"{folder}/{n:04}.png", partial(png, n)) for n in range(count)]
