"""What a model's file is, from its header alone. Nothing here runs or unpickles anything."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from safetensors import SafetensorError, safe_open

from coprguard_cli.errors import CoprGuardError

Family = Literal["sd1", "sd2", "sdxl", "flux"]
Kind = Literal["LoRA", "LoCon", "LoHa", "LoKr", "DoRA", "checkpoint", "unknown"]

SUFFIXES = {".safetensors", ".sft"}
PICKLE_SUFFIXES = {".ckpt", ".pt", ".pth", ".bin"}
OTHER_SUFFIXES = {".gguf"}
PIPELINE_INDEX = "model_index.json"
FAMILY_NAMES: dict[Family, str] = {
    "sd1": "Stable Diffusion 1.x",
    "sd2": "Stable Diffusion 2.x",
    "sdxl": "SDXL (which includes Pony, Illustrious and NoobAI)",
    "flux": "Flux.1",
}
HUB_NAMES: dict[Family, str] = {
    "sd1": "stable-diffusion-v1-5/stable-diffusion-v1-5",
    "sd2": "stabilityai/stable-diffusion-2-1",
    "sdxl": "stabilityai/stable-diffusion-xl-base-1.0",
    "flux": "black-forest-labs/FLUX.1-dev",
}
TEXT_WIDTHS: dict[int, Family] = {768: "sd1", 1024: "sd2", 2048: "sdxl"}
"""The width of the prompt's embedding, which cross-attention takes in."""
LOW_RANK_DOWN = r"(lora[._]down|lora_A|lora_linear_layer\.down)\b"
KINDS: dict[Kind, str] = {
    "DoRA": r"dora_scale|lora_magnitude_vector",
    "LoHa": r"\.hada_w1_a",
    "LoKr": r"\.lokr_w1",
    "LoRA": LOW_RANK_DOWN,
    "checkpoint": r"(^|\.)(conv_in|input_blocks\.0\.0|img_in|x_embedder)\.weight$",
}


@dataclass(frozen=True)
class Header:
    shapes: dict[str, list[int]]
    """Of each tensor, by name."""
    metadata: dict[str, str]
    """A stranger's text, which anyone can edit."""

    def has(self, pattern: str) -> bool:
        return any(map(re.compile(pattern).search, self.shapes))

    @property
    def kind(self) -> Kind:
        kind = next((kind for kind, pattern in KINDS.items() if self.has(pattern)), None)
        windows = (s[2:] for name, s in self.shapes.items() if re.search(LOW_RANK_DOWN, name))
        if kind == "LoRA" and any(side > 1 for window in windows for side in window):
            return "LoCon"
        return kind or "unknown"

    @property
    def family(self) -> Family | None:
        """Told by the tensors, which unlike the metadata cannot be wrong."""
        if self.has(r"(double|single)[._](transformer[._])?blocks"):
            return "flux"
        if self.has(r"^(lora_te2_|text_encoder_2\.)|label[._]emb|add[._]embedding"):
            return "sdxl"
        if self.has(r"(down|up|input|output)[._]blocks.+transformer[._]blocks[._][1-9]"):
            return "sdxl"  # the others have one block in each place
        takes_text = re.compile(rf"attn2.*to_k.({LOW_RANK_DOWN}|hada_w1_b|weight)")
        widths = (s[1] for name, s in self.shapes.items() if takes_text.search(name) and s[1:])
        return TEXT_WIDTHS.get(next(widths, 0))


def is_model(path: Path) -> bool:
    """Whether a path is meant as a model, even one in a format that is refused."""
    if path.is_dir():
        return any((path / name).exists() for name in (PIPELINE_INDEX, "adapter_config.json"))
    return path.suffix.lower() in SUFFIXES | PICKLE_SUFFIXES | OTHER_SUFFIXES


def weights_file(path: Path) -> Path:
    """The file itself; or in a folder, the adapter's or the denoiser's first file."""
    if not path.is_dir():
        return path
    for pattern in ("unet/*", "transformer/*", "*"):
        if found := sorted(path.glob(f"{pattern}.safetensors")):
            return found[0]
    raise CoprGuardError(f"{path} holds no .safetensors file, and no other format is opened.")


def header(path: Path) -> Header:
    path = weights_file(path)
    if not path.is_file():
        raise CoprGuardError(f"There is no file {path}.")
    if path.suffix.lower() in PICKLE_SUFFIXES:
        raise CoprGuardError(
            f"{path.name} is in a format (pickle) that can run a stranger's code on your computer, "
            "so it is never opened. Download the model's .safetensors file instead."
        )
    if path.suffix.lower() not in SUFFIXES:
        raise CoprGuardError(f"{path.name} cannot be read: download the model's .safetensors file.")
    try:
        with safe_open(path, "numpy") as file:
            names = file.keys()
            return Header({n: file.get_slice(n).get_shape() for n in names}, file.metadata() or {})
    except SafetensorError as error:
        raise CoprGuardError(
            f"{path.name} is not a whole .safetensors file ({error}): download it again."
        ) from error


def sha256(path: Path) -> str:
    """Of a file; or of the names and hashes of a folder's weights and configs."""
    if not path.is_dir():
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    parts = {
        part.relative_to(path).as_posix(): part
        for pattern in ("*.safetensors", "*.json", "*/*.safetensors", "*/*.json")
        for part in path.glob(pattern)
    }
    listing = "".join(f"{sha256(parts[name])}  {name}\n" for name in sorted(parts))
    return hashlib.sha256(listing.encode(errors="replace")).hexdigest()
