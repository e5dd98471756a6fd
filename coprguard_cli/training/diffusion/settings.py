"""What a verification run does. Imports no torch, so that the command's help is quick."""

from dataclasses import dataclass
from typing import Any, Literal

from coprguard_cli.choices import Strength
from coprguard_cli.errors import UsageError

Adapter = Literal["full", "attention", "feed-forward", "kohya", "convolutions"]
Sampler = Literal["ddim", "ddpm"]
Preset = Literal["quick", "base", "fine-tune", "paper"]


@dataclass(frozen=True)
class Settings:
    model: str = "latent"
    """'latent', 'pixel' or 'paper' for a new model; or a base's file, folder or hub name."""
    adapter: Adapter = "full"
    """What learns: every weight, or a LoRA on the layers that `lora.TARGETS` names."""
    rank: int = 8
    """Of the LoRA matrices."""
    marked: float = 1.0
    """Share of the pictures that are marked. At 0 only the control is trained."""
    artists: int = 1
    """Keys among which the marked pictures are divided."""
    strength: Strength = "standard"
    grey: bool = False
    """Turn the pictures grey before marking them."""
    upload: bool = True
    """Resize and recompress the pictures as a site would."""
    resolution: int = 512
    """Short side that the trainer resizes to, in pixels."""
    whole_frames: bool = False
    """Train on each picture's centre square, as it is, instead of random crops."""
    crop: int = 256
    """Side of the crops that the model is trained on, in pixels."""
    flip: bool = False
    """Mirror at random."""
    steps: int = 2000
    batch: int = 4
    """For each process."""
    learning_rate: float = 2e-4
    decay: bool = True
    """Warm up, then lower the learning rate along a cosine."""
    classes: bool = False
    """Condition a new model on each picture's subfolder."""
    prompt: str = "a picture"
    """For a text-to-image model: the prompt, and the caption of a picture with no .txt file."""
    guidance: float = 1.8
    """Classifier-free guidance scale, for classes and prompts."""
    sampler: Sampler = "ddim"
    sampling_steps: int = 25
    samples: int = 32
    tiled: bool = False
    """Draw each sample as a mosaic of crop-sized tiles, for models of a fixed small size."""
    baseline: bool = False
    """Also audit against the base model's samples with the same seeds."""
    probe: bool = False
    """Also probe each trained model with the unmarked pictures."""
    control: bool = True
    """Also train on the unmarked pictures."""
    seed: int = 0
    """Of the training and the sampling."""
    key: int = 0
    """Number of the first artist's test key."""

    def __post_init__(self) -> None:
        if not 0 <= self.marked <= 1:
            raise UsageError("--marked is a share: pass a number from 0 to 1.")
        if not 8 <= self.crop <= self.resolution or self.crop % 8 or self.resolution % 8:
            raise UsageError("--crop and --resolution must be multiples of 8, the crop no larger.")
        if self.tiled and self.resolution % self.crop:
            raise UsageError("With --tiled, --resolution must be a multiple of --crop.")


FULL_RATE, LORA_RATE = 1e-5, 1e-4
"""For a text-to-image model, as in diffusers' own scripts. The presets' would ruin one."""

PRESETS: dict[Preset, dict[str, Any]] = {
    "quick": {"steps": 1500, "batch": 8, "learning_rate": 1e-3, "samples": 16},
    "base": {
        "marked": 0.0,
        "upload": False,
        "resolution": 256,
        "steps": 3000,
        "batch": 8,
        "learning_rate": 1e-3,
        "samples": 8,
    },
    "fine-tune": {},
    "paper": {
        "model": "paper",
        "upload": False,
        "whole_frames": True,
        "resolution": 128,
        "crop": 128,
        "steps": 100_000,
        "batch": 32,
        "learning_rate": 1e-4,
        "decay": False,
        "sampling_steps": 100,
    },
}
