"""What the training loops share: the schedule, the step, and resuming."""

import io
import json
import math
from pathlib import Path

import torch

from coprguard_cli import storage
from coprguard_cli.errors import UsageError

WARM_UP_STEPS = 50


def learning_rate(peak: float, step: int, steps: int) -> float:
    return peak * min(1.0, (step + 1) / WARM_UP_STEPS) * (1 + math.cos(math.pi * step / steps)) / 2


def save(path: Path, step: int, module: torch.nn.Module, optimiser: torch.optim.Optimizer) -> None:
    buffer = io.BytesIO()
    trained = {name: w.detach() for name, w in module.named_parameters() if w.requires_grad}
    state = {"step": step, "module": trained, "optimiser": optimiser.state_dict()}
    torch.save(state, buffer)
    storage.write_atomically(path, buffer.getvalue())


def resume(path: Path, module: torch.nn.Module, optimiser: torch.optim.Optimizer) -> int:
    """Load the checkpoint if there is one, and return the number of steps done."""
    if not path.exists():
        return 0
    state = torch.load(path, map_location="cpu")
    module.load_state_dict(state["module"], strict=False)  # frozen weights are not saved
    optimiser.load_state_dict(state["optimiser"])
    return int(state["step"])


def descend(loss: torch.Tensor, optimiser: torch.optim.Optimizer, rate: float) -> None:
    (group,) = optimiser.param_groups
    group["lr"] = rate
    optimiser.zero_grad()
    torch.autograd.backward(loss)
    torch.nn.utils.clip_grad_norm_(group["params"], 1.0)
    optimiser.step()


def claim(folder: Path, settings: dict[str, object]) -> None:
    """Record a run's settings, and refuse to resume a run that had others."""
    path = folder / "settings.json"
    if not path.exists():
        storage.write_atomically(path, json.dumps(settings, indent=2).encode())
    earlier = json.loads(path.read_bytes())
    if changed := [name for name, value in settings.items() if earlier.get(name) != value]:
        raise UsageError(
            f"{folder} holds a run with different settings ({', '.join(changed)}): "
            "choose another output folder."
        )
