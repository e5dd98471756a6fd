"""The rows of benchmarks/models.py, and the training of their adapters as kohya would do it."""

import io
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path

import numpy as np
import torch
from filelock import FileLock
from PIL import Image

from benchmarks import art, stand_ins
from benchmarks.stacked import Stacked
from coprguard_cli.generators import devices, trainers
from coprguard_cli.jobs import marking
from coprguard_cli.mark.versions import CURRENT
from coprguard_cli.training import journey
from coprguard_cli.training.diffusion import data, fit, lora, models
from coprguard_cli.training.diffusion.settings import Settings

FOLDER, TRIGGER, DDPM = Path("runs/models"), "zorvex", "google/ddpm-cifar10-32"
KEYS = tuple(range(6, 11))
"""Lower numbers were seen while the probe was tuned."""


@dataclass(frozen=True)
class Row:
    base: str
    kind: str = "painting"
    used: int = 40
    """The artist's pictures that the model is trained on."""
    unused: int = 8
    """Further originals that are probed."""
    others: int = 0
    """Other people's unmarked pictures in the training set."""
    trained_on: str = "copies"
    """Or 'originals' or 'look-alikes'."""
    disguised: bool = False
    """No metadata, a random fixed square of each picture, and flips."""
    keys: tuple[int, ...] = KEYS[:1]
    adapter: str = "kohya"
    buckets: bool = True
    side: int = 512
    views: int = 100
    batch: int = 4
    learning_rate: float = 1e-3
    samples: int = 16
    strangers: int = 10_000
    """Other keys that are tried on the first key's adapter."""


SMALL = {"unused": 2, "views": 400, "batch": 1, "learning_rate": 2e-3, "samples": 4}
"""For a processor: few pictures, each seen often enough for a small adapter to learn it."""
ROWS = {
    "small-painting": Row("small", used=8, **SMALL),
    "small-cel": Row("small", "cel", used=4, **SMALL),
    "small-line": Row("small", "line", used=4, **SMALL),
    "small-originals": Row("small", "cel", used=4, trained_on="originals", **SMALL),
    "small-look-alikes": Row("small", "cel", used=4, trained_on="look-alikes", **SMALL),
    "small-ddpm": Row(
        DDPM,
        used=4,
        adapter="convolutions",
        buckets=False,
        side=64,
        **SMALL | {"learning_rate": 1e-3},
    ),
    **{
        f"{base}-{kind}": Row(base, kind, keys=KEYS)
        for base in ("unet", "flow")
        for kind in ("painting", "cel", "line")
    },
    "unet-20-of-200": Row("unet", used=20, others=180, batch=8),
    "unet-disguised": Row("unet", disguised=True),
    "unet-30-of-200-probed": Row("unet", used=30, unused=170),
    "unet-originals": Row("unet", trained_on="originals"),
    "unet-look-alikes": Row("unet", trained_on="look-alikes"),
    "ddpm": Row(DDPM, adapter="attention", buckets=False, side=128),
}


def base_of(row):
    return stand_ins.base(row.base) if row.base in stand_ins.SHAPES else row.base


def pictures_of(row):
    """The artist's pictures, those that are used first; and the files of the training set."""
    held_out = {kind: iter(art.paths(kind, "held-out")) for kind in art.KINDS}
    own = list(islice(held_out[row.kind], row.used))
    used = art.paths(row.kind, "tuning")[: row.used] if row.trained_on == "look-alikes" else own
    rest = chain(*held_out.values(), *(art.paths(kind, "tuning") for kind in art.KINDS))
    pool = (path for path in rest if path not in used)
    return own + list(islice(pool, row.unused)), used + list(islice(pool, row.others))


def framing_of(row, number, path):
    trainer = trainers.kohya if row.buckets and not row.disguised else trainers.square
    at = trainer(row.side, Image.open(path).size)
    return (
        at.slid(int(np.random.default_rng(number).integers(at.slack + 1))) if row.disguised else at
    )


def crops_of(row, number, path):
    """What the trainer sees of a site's copy, for each key."""
    contents = [path.read_bytes()] * len(row.keys)
    if number < row.used and row.trained_on == "copies":
        mark = partial(marking.mark, contents[0], recipe=marking.Recipe())
        contents = [
            mark(data.numbered_key(k), networks=CURRENT.networks("cpu")).data for k in row.keys
        ]
    posted = (journey.upload(Image.open(io.BytesIO(one)).convert("RGB")) for one in contents)
    at = framing_of(row, number, path)
    return [at.apply(np.asarray(image)) for image in posted]


def trained(name):
    """The row's adapter for each key."""
    row = ROWS[name]
    saved = {key: FOLDER / f"{name}-{key}" / "adapter.safetensors" for key in row.keys}
    with FileLock(FOLDER / f"{name}.lock"):
        if not all(path.exists() for path in saved.values()):
            train(row, list(saved.values()))
    return saved


def train(row, saved):
    """A bucket, a fixed crop, cached latents and a caption for each picture."""
    paths = pictures_of(row)[1]
    with ThreadPoolExecutor(4) as pool:
        crops = list(pool.map(partial(crops_of, row), range(len(paths)), paths))
    settings = Settings(
        model=base_of(row),
        rank=32,
        resolution=row.side,
        crop=row.side,
        whole_frames=True,
        steps=len(paths) * row.views // row.batch,
        batch=row.batch,
        learning_rate=row.learning_rate,
    )
    model = models.load(settings, 0, devices.choose())
    lora.add(model, row.adapter, settings.rank)
    model = Stacked(model, len(saved)) if saved[1:] else model
    captions, examples = [f"{TRIGGER}, {path.stem.partition('-')[2]}" for path in paths], []
    for copies, caption in zip(crops, captions, strict=True):
        views = [
            torch.cat([model.encode(Image.fromarray(copy[:, ::way])) for copy in copies])
            for way in (1, -1)[: 1 + row.disguised]
        ]
        examples.append(fit.Example(views, model.condition(caption)))
    stand_ins.train(model, examples, settings)
    buckets = sorted({copies[0].shape[1::-1] for copies in crops})
    metadata = {} if row.disguised else lora.described(settings, captions, buckets)
    for path, one in zip(saved, model.each() if saved[1:] else [model], strict=True):
        lora.save(one, path, metadata)
