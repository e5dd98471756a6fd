"""Runs a model: probes it and draws with it. No key comes near, so nothing here can favour one."""

import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from coprguard_cli.choices import Device
from coprguard_cli.errors import CoprGuardError
from coprguard_cli.generators import files
from coprguard_cli.generators.metadata import Training
from coprguard_cli.generators.originals import Original, Probed
from coprguard_cli.generators.work import Work
from coprguard_cli.images import batch
from coprguard_cli.jobs.model.leads import Leads
from coprguard_cli.jobs.model.result import BaseModel
from coprguard_cli.mark.version import Reading
from coprguard_cli.mark.versions import CURRENT
from coprguard_cli.progress import Progress
from coprguard_cli.text import counted

Announce = Callable[[str], None]
"""Is told, in a sentence, how long the work will take."""

PLAIN_CAPTION = "a picture"
SUBJECTS = (
    "a portrait of a woman",
    "a landscape with mountains and a river",
    "a knight in armour",
    "a city street",
    "an animal in a forest",
    "a portrait of an old man",
    "a cluttered room",
    "flowers on a table",
)


@dataclass(frozen=True)
class Questions:
    """All that is put to a model, fixed before it answers."""

    originals: Sequence[Original]
    caption: str
    prompts: Sequence[str]
    samples: int

    @classmethod
    def of(
        cls, originals: Sequence[Original], training: Training, given: Sequence[str], samples: int
    ) -> Questions:
        """Prompts that are `given` are used as they are, and the first is the probe's caption."""
        caption = given[0] if given else ", ".join(training.trigger_words) or PLAIN_CAPTION
        prompts = list(given) or [f"{caption}, {subject}" for subject in SUBJECTS]
        return cls(originals, caption, prompts[:samples], samples)


@contextmanager
def needs_extra(purpose: str, extra: str) -> Iterator[None]:
    """Import torch and diffusers inside this: it quietens them, or says how to get them."""
    for library in ("DIFFUSERS", "TRANSFORMERS", "HF_HUB"):
        os.environ.setdefault(f"{library}_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    warnings.filterwarnings("ignore", module="huggingface_hub")
    try:
        yield
    except ModuleNotFoundError as error:
        raise CoprGuardError(
            f"{purpose} needs {error.name}: install coprguard with its '{extra}' extra, as "
            "docs/install.md says."
        ) from error


def identify(base: str) -> BaseModel:
    path = Path(base)
    return (
        BaseModel(path.resolve().name, files.sha256(path))
        if path.exists()
        else BaseModel(base, None)
    )


class Examination:
    """Each answer is worked out when it is first asked for, and kept in the cache."""

    def __init__(
        self,
        leads: Leads,
        base_name: str,
        base: BaseModel,
        questions: Questions,
        device: Device,
        progress: Progress,
    ) -> None:
        progress("Loading the model", 0, 0)
        with needs_extra("Testing a model", "models"):
            from coprguard_cli.generators import devices, probe, samples, suspect

        chosen = devices.choose(device)
        self.device, self._questions, self._progress = chosen.type, questions, progress
        self._suspect = suspect.load(leads.path, base_name, chosen)
        self._work = Work(leads.sha256, base.sha256 or base.name, self.device)
        self._how = samples.plan(self._suspect.model, leads.training)
        self._probe = probe.Probe(
            self._suspect,
            questions.originals,
            leads.training,
            questions.caption,
            self._work,
            progress,
        )

    def estimate(self) -> str:
        from coprguard_cli.generators import estimate, probe

        self._progress("Timing this computer", 0, 0)
        efforts = list(self._probe.effort()) if self._questions.originals else [probe.Effort(0, 0)]
        seconds = estimate.seconds(self._suspect.model, self._how, self._questions.samples, efforts)
        span = " to ".join(dict.fromkeys(map(_duration, seconds)))
        place = "the processor" if self.device == "cpu" else "the graphics card"
        again = "Earlier work is kept, so it may be much less."
        stop = "You can stop at any time: the same test goes on where it stopped."
        advice = again if self._work.folder.exists() else stop
        return f"This will take about {span} on {place}. {advice}"

    @cached_property
    def probed(self) -> list[Probed]:
        with _within_memory():
            return self._probe.run() if self._questions.originals else []

    @cached_property
    def sample_paths(self) -> list[Path]:
        return self._draw("model")

    @cached_property
    def base_sample_paths(self) -> list[Path]:
        return self._draw("base")

    @cached_property
    def readings(self) -> list[Reading]:
        return self._read(self.sample_paths)

    @cached_property
    def base_readings(self) -> list[Reading]:
        return self._read(self.base_sample_paths)

    def _draw(self, name: str) -> list[Path]:
        from coprguard_cli.generators import samples

        side, asked = getattr(self._suspect, name), self._questions
        with _within_memory():
            return samples.draw(
                side, self._how, asked.prompts, asked.samples, self._work, self._progress, name
            )

    def _read(self, paths: list[Path]) -> list[Reading]:
        networks, found = CURRENT.networks("cpu"), []  # the card's memory is the model's
        for done, path in enumerate(paths):
            self._progress("Reading the samples", done, len(paths))
            found.append(CURRENT.read(networks, batch.view_of(path.read_bytes())))
        return found


@contextmanager
def _within_memory() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if "out of memory" not in str(error):
            raise
        raise CoprGuardError(
            "The graphics card ran out of memory. Close other programs that use it and run this "
            "again, which goes on where it stopped; or pass --device cpu."
        ) from error


def _duration(seconds: float) -> str:
    minutes = max(1, round(seconds / 60))
    return counted(minutes, "minute") if minutes < 100 else counted(round(minutes / 60), "hour")
