"""One verification run: mark, train, sample and audit, beside an unmarked control."""

import io
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from accelerate import Accelerator

from coprguard_cli import storage
from coprguard_cli.errors import UsageError
from coprguard_cli.generators import devices, files, metadata, suspect
from coprguard_cli.generators.generator import Generator
from coprguard_cli.generators.probe import Probe
from coprguard_cli.generators.work import Work
from coprguard_cli.images import batch
from coprguard_cli.keys.key import Key
from coprguard_cli.mark.versions import CURRENT
from coprguard_cli.progress import Progress, silent
from coprguard_cli.training import loop
from coprguard_cli.training.diffusion import data, figures, lora, models, results, sample
from coprguard_cli.training.diffusion.fit import fit
from coprguard_cli.training.diffusion.settings import Settings

FREE_TO_CHANGE = {"samples", "baseline", "probe", "control"}
"""Settings that a finished run can be given anew, since they change no model."""
SHOWN = 8
"""Images in each row of samples.png."""


def run(
    pictures: Path, output: Path, settings: Settings, progress: Progress
) -> dict[str, Any] | None:
    """Writes results.json and samples.png. Returns the results, or None in a secondary process."""
    if (settings.baseline or settings.probe) and settings.model in models.NEW_MODELS:
        raise UsageError(
            "A new model has no base, which --baseline and --probe need: pass --model."
        )
    device = devices.choose()
    precision = "bf16" if devices.has_bfloat16(device) else "no"
    accelerator = Accelerator(cpu=device.type == "cpu", mixed_precision=precision)
    progress = progress if accelerator.is_main_process else silent
    # What the model cannot do is refused before the pictures are marked and the folder claimed.
    lora.add(models.load(settings, 0, device), settings.adapter, settings.rank)
    items = data.prepare(pictures, settings, progress)
    fixed = {name: value for name, value in asdict(settings).items() if name not in FREE_TO_CHANGE}
    content = batch.sha256(b"".join((item.marked or item.clean).tobytes() for item in items))
    with accelerator.main_process_first():
        loop.claim(output, fixed | {"pictures": content, "processes": accelerator.num_processes})
    job = _Run(output, settings, items, accelerator, progress)

    drawn: dict[str, list[Path]] = {}
    if settings.baseline:
        drawn["base"] = job.draw(job.load(), "base")
    if settings.marked:
        drawn["marked"] = job.draw(job.train("marked"), "marked")
    if settings.control or not settings.marked:
        drawn["control"] = job.draw(job.train("control"), "control")
    if not accelerator.is_main_process:
        return None
    job.save_sheet(drawn)
    return job.save_results(drawn)


@dataclass(frozen=True)
class _Run:
    """The steps of one run. `name` is a model's folder: 'marked', 'control' or 'base'."""

    output: Path
    settings: Settings
    items: list[data.Item]
    accelerator: Accelerator
    progress: Progress

    def key(self, artist: int = 0) -> Key:
        return data.numbered_key(self.settings.key + artist)

    def load(self) -> Generator:
        classes = max(item.label for item in self.items) if self.settings.classes else 0
        return models.load(self.settings, classes, self.accelerator.device)

    def train(self, name: str) -> Generator:
        """Train the model, or go on from its checkpoint, and save it."""
        model = self.load()
        lora.add(model, self.settings.adapter, self.settings.rank)
        with self.accelerator.main_process_first():
            examples = data.examples(
                model, self.items, self.settings, self.progress, marked=name == "marked"
            )
        checkpoint = self.output / name / "checkpoint.pt"
        fit(model, examples, self.settings, checkpoint, self.accelerator, self.progress)
        if not self.accelerator.is_main_process:
            return model
        if self.settings.adapter == "full":
            side = self.settings.crop if self.settings.tiled else self.settings.resolution
            models.save(model, self.saved(name), side)
        elif not self.saved(name).exists():
            captions = [item.caption for item in self.items]
            lora.save(model, self.saved(name), lora.described(self.settings, captions))
        return model

    def saved(self, name: str) -> Path:
        is_whole = self.settings.adapter == "full"
        return self.output / name / ("model" if is_whole else "adapter.safetensors")

    def draw(self, model: Generator, name: str) -> list[Path]:
        """The files of its samples. Each process draws its share of those that are missing."""
        paths = [
            self.output / name / "samples" / f"{n:04}.png" for n in range(self.settings.samples)
        ]
        for number in range(
            self.accelerator.process_index, len(paths), self.accelerator.num_processes
        ):
            if not paths[number].exists():
                buffer = io.BytesIO()
                sample.draw(model, self.settings, number).save(buffer, "PNG")
                storage.write_atomically(paths[number], buffer.getvalue())
            self.progress("Sampling", number + 1, len(paths))
        self.accelerator.wait_for_everyone()
        return paths

    def probe(self, name: str) -> dict[str, Any]:
        """Probe the model as it was saved, since that is what an artist would be handed."""
        path, settings, device = self.saved(name), self.settings, self.accelerator.device
        originals = list({item.original.sha256: item.original for item in self.items}.values())
        found = Probe(
            suspect.load(path, settings.model, device),
            originals,
            metadata.parse(lora.described(settings, [])),
            settings.prompt,
            Work(files.sha256(path), settings.model, device.type),
            self.progress,
        ).run()
        return results.of_probe(found, self.key())

    def audit(self, drawn: dict[str, list[Path]]) -> dict[str, Any]:
        """Audit each model's samples; the marked model's with every artist's key and one more."""
        base = drawn["base"][0].parent if "base" in drawn else None
        audits = {
            name: results.of_samples(paths, self.key(), None if name == "base" else base)
            for name, paths in drawn.items()
        }
        if "marked" in drawn:
            others = {f"artist {n + 1}": self.key(n) for n in range(1, self.settings.artists)}
            for owner, key in (others | {"stranger's key": data.public_key("stranger")}).items():
                audits[f"marked, {owner}"] = results.of_samples(drawn["marked"], key)
        return audits

    def save_results(self, drawn: dict[str, list[Path]]) -> dict[str, Any]:
        psnr = [item.psnr for item in self.items if item.psnr]
        document = {
            "settings": asdict(self.settings),
            "weights": CURRENT.networks().card["sha256"],
            "pictures": len(self.items),
            "marked_pictures": len(psnr),
            "psnr": float(np.mean(psnr)) if psnr else None,
            "audits": self.audit(drawn),
        }
        if self.settings.probe:
            document["probes"] = {name: self.probe(name) for name in drawn if name != "base"}
        text = json.dumps(document, indent=2)
        storage.write_atomically(self.output / "results.json", text.encode())
        return document

    def save_sheet(self, drawn: dict[str, list[Path]]) -> None:
        rows = {"training pictures": [item.marked or item.clean for item in self.items[:SHOWN]]}
        rows |= {name: list(figures.opened(paths[:SHOWN])) for name, paths in drawn.items()}
        figures.sheet(rows, self.output / "samples.png")
