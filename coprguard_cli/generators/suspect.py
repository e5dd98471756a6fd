"""The model under audit beside its base: an adapter on and off, or two checkpoints."""

from dataclasses import dataclass, replace
from pathlib import Path

import torch

from coprguard_cli.errors import CoprGuardError
from coprguard_cli.generators import bases, files, metadata
from coprguard_cli.generators.adapters import Adapter
from coprguard_cli.generators.devices import Memory
from coprguard_cli.generators.generator import Generator

TRIAL_PERIODS, TRIAL_NOISE_RATIO, TRIAL_PROMPT = 4, 0.5, "a picture"
"""Of the one small input on which the two are compared."""


@dataclass(frozen=True)
class Suspect:
    model: Generator
    base: Generator


def load(path: Path, base_name: str, device: torch.device) -> Suspect:
    """Raises CoprGuardError unless all of the file is applied, and makes a difference."""
    header, memory = files.header(path), Memory(device)
    training = metadata.parse(header.metadata)
    if header.kind == "unknown" and not header.has(r"\.diff$"):
        raise CoprGuardError(
            f"{path.name} is not a LoRA, LoCon, LoHa, LoKr, DoRA or checkpoint. Nothing was tested."
        )
    is_checkpoint = header.kind == "checkpoint"
    base = bases.load(base_name, memory, v_prediction=training.v_prediction and not is_checkpoint)
    if is_checkpoint:
        model = bases.load(str(path), memory, like=bases.layout(base_name))
        if (type(model.pipeline), model.channels) != (type(base.pipeline), base.channels):
            raise CoprGuardError(f"{path.name} and {base_name} are not of the same family.")
    else:
        adapter = Adapter(path, base.networks)
        model = replace(base, activate=lambda: setattr(adapter, "on", True))
        base.activate = lambda: setattr(adapter, "on", False)
    if training.clip_skip and base.pipeline and not (base.is_sdxl or base.is_flux):
        for encoder in {model.pipeline.text_encoder, base.pipeline.text_encoder}:
            layers = getattr(encoder, "text_model", encoder).encoder.layers
            del layers[max(1, len(layers) + 1 - training.clip_skip) :]

    on, off = _trial(model), _trial(base)
    if not (on.isfinite().all() and off.isfinite().all()):
        raise CoprGuardError(
            f"{path.name} on {base_name} gives no numbers on this device: try --device cpu."
        )
    if torch.equal(on, off):
        raise CoprGuardError(
            f"{path.name} changes nothing: with it, {base_name} gives the same output as without. "
            "Check that it is a trained model, and not the base itself. Nothing was tested."
        )
    return Suspect(model, base)


@torch.no_grad()
def _trial(generator: Generator) -> torch.Tensor:
    side = TRIAL_PERIODS * generator.period // generator.cell
    noisy = torch.randn(
        1, generator.channels, side, side, generator=torch.Generator().manual_seed(0)
    )
    times = torch.tensor([generator.schedule.time_at(TRIAL_NOISE_RATIO)])
    return generator.predict(noisy, times, generator.condition(TRIAL_PROMPT))
