"""One verification run: mark, train, sample and audit, beside an unmarked control."""

import io
import json
import math
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from accelerate import Accelerator
from PIL import Image

from coprguard_cli import storage
from coprguard_cli.errors import UsageError
from coprguard_cli.generators import devices, files, metadata, suspect
from coprguard_cli.generators.generator import Generator
from coprguard_cli.generators.probe import Probe
from coprguard_cli.generators.work import Work
from coprguard_cli.images import batch
from coprguard_cli.keys.key import Seed
from coprguard_cli.mark.versions import CURRENT
from coprguard_cli.progress import Progress, silent
from coprguard_cli.reports import recovered
from coprguard_cli.statistics import pools
from coprguard_cli.training import loop
from coprguard_cli.training.diffusion import data, figures, lora, models, sample
from coprguard_cli.training.diffusion.fit import fit
from coprguard_cli.training.diffusion.settings import Settings

FREE_TO_CHANGE = {"samples", "baseline", "probe", "control", "trajectory", "clean_epochs"}
REPORTED_EPOCHS = (1, 10, 25)
SHOWN = 8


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
    extras: dict[str, Any] = {}
    if settings.baseline:
        drawn["base"] = job.draw(job.load(), "base")
    if settings.marked:
        model = job.train("marked")
        drawn["marked"] = job.draw(model, "marked")
        if settings.trajectory and accelerator.is_main_process:
            extras["trajectory"] = job.trajectory(model)
        extras |= {"clean_epochs": job.dilute(model)} if settings.clean_epochs else {}
    if settings.control or not settings.marked:
        drawn["control"] = job.draw(job.train("control"), "control")
    if not accelerator.is_main_process:
        return None
    if settings.probe:
        extras["probes"] = {name: job.probe(name) for name in drawn if name != "base"}
    return job.report(drawn, extras)


@dataclass(frozen=True)
class _Run:
    output: Path
    settings: Settings
    items: list[data.Item]
    accelerator: Accelerator
    progress: Progress

    def seed(self, artist: int = 0) -> Seed:
        return data.numbered_key(self.settings.key + artist).seed

    def load(self) -> Generator:
        classes = max(item.label for item in self.items) if self.settings.classes else 0
        return models.load(self.settings, classes, self.accelerator.device)

    def train(self, name: str) -> Generator:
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
        """Loads the saved model again, so that what is tested is what an artist would be handed."""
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
        return figures.probed(found, self.seed())

    def trajectory(self, model: Generator) -> dict[str, Any]:
        """The paper's Fig. 16."""
        count = min(SHOWN, self.settings.samples)
        paths = [sample.trajectory(model, self.settings, number) for number in range(count)]
        found = {time: figures.readings(path[time] for path in paths) for time in paths[0]}
        marks = [recovered.watermark(pools.mean(r), self.seed()) for r in found.values()]
        rows = {
            "Timesteps " + ", ".join(map(str, found)): list(paths[0].values()),
            f"Watermark recovered from {count} images; then the original": [
                *marks,
                recovered.logo(self.seed()),
            ],
        }
        figures.sheet(rows, self.output / "trajectory.png")
        return {str(time): figures.audited(r, self.seed()) for time, r in found.items()}

    def dilute(self, model: Generator) -> dict[str, Any]:
        """The paper's Table 8: further training on unmarked pictures."""
        examples = data.examples(
            model, self.items[::10], self.settings, self.progress, marked=False
        )
        per_epoch = math.ceil(len(examples) / self.settings.batch / self.accelerator.num_processes)
        last, results, done = self.settings.clean_epochs, {}, 0
        for epoch in [*(e for e in REPORTED_EPOCHS if e < last), last]:
            name, steps = f"clean-{done}-to-{epoch}", (epoch - done) * per_epoch
            stage = replace(
                self.settings, steps=steps, decay=False, seed=self.settings.seed + epoch
            )
            fit(
                model,
                examples,
                stage,
                self.output / name / "checkpoint.pt",
                self.accelerator,
                self.progress,
            )
            found = figures.readings(figures.opened(self.draw(model, name)))
            results[str(epoch)], done = figures.audited(found, self.seed()), epoch
        return results

    def report(self, drawn: dict[str, list[Path]], extras: dict[str, Any]) -> dict[str, Any]:
        found = {name: figures.readings(figures.opened(paths)) for name, paths in drawn.items()}
        audits = {}
        for name, readings in found.items():
            baseline = None if name == "base" else found.get("base")
            audits[name] = figures.audited(readings, self.seed(), baseline)
        if "marked" in found:
            enlarged = figures.readings(figures.upscaled(figures.opened(drawn["marked"])))
            audits["marked, upscaled"] = figures.audited(enlarged, self.seed())
            for artist in range(1, self.settings.artists):
                audits[f"marked, artist {artist + 1}"] = figures.audited(
                    found["marked"], self.seed(artist)
                )
            audits["marked, stranger's key"] = figures.audited(
                found["marked"], Seed.public("stranger")
            )
        psnr = [item.psnr for item in self.items if item.psnr]
        results = {
            "settings": asdict(self.settings),
            "weights": CURRENT.networks().card["sha256"],
            "pictures": len(self.items),
            "marked_pictures": len(psnr),
            "psnr": float(np.mean(psnr)) if psnr else None,
            "audits": audits,
            **extras,
        }
        storage.write_atomically(
            self.output / "results.json", json.dumps(results, indent=2).encode()
        )
        rows: dict[str, list[Image.Image]] = {
            "training pictures": [i.marked or i.clean for i in self.items[:SHOWN]]
        }
        rows |= {name: list(figures.opened(paths[:SHOWN])) for name, paths in drawn.items()}
        figures.sheet(rows, self.output / "samples.png")
        return results
