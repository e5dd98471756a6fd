"""Does the probe find the mark in a model's weights? The runs behind docs/models.md.

Usage: python -m benchmarks.models [--first-key] [ROW... | table]

With no name it does every row, which takes days on two cores. Each can be stopped and resumed.
With --first-key, a row that has several keys runs with one.
"""

import io
import sys
import time
from dataclasses import asdict, dataclass, replace
from itertools import chain, cycle, islice
from pathlib import Path
from unittest.mock import patch

import numpy as np
from diffusers import AutoencoderKL
from PIL import Image

from benchmarks import art, pictures, runs, stand_ins
from coprguard_cli.generators import devices, framing, metadata, search, suspect
from coprguard_cli.generators.framing import Framing
from coprguard_cli.generators.generator import Generator
from coprguard_cli.generators.response import Responses
from coprguard_cli.generators.work import Work
from coprguard_cli.images import batch
from coprguard_cli.jobs import marking
from coprguard_cli.jobs.model import originals
from coprguard_cli.jobs.model.audit import judge_with_key
from coprguard_cli.jobs.model.examine import Examination, Questions, identify
from coprguard_cli.jobs.model.judge import judge, probe_test
from coprguard_cli.jobs.model.leads import leads
from coprguard_cli.keys.key import Seed
from coprguard_cli.mark.versions import CURRENT
from coprguard_cli.progress import silent
from coprguard_cli.statistics import looks
from coprguard_cli.training import journey
from coprguard_cli.training.diffusion import data, figures, fit, lora, models
from coprguard_cli.training.diffusion.settings import Settings

TRIGGER = "zorvex"
PRICE = looks.price_of_fresh(1)
KEYS = tuple(range(6, 11))
"""Lower numbers were seen while the probe was tuned."""


@dataclass(frozen=True)
class Row:
    base: str
    kinds: tuple[str, ...] = ("painting",)
    """The kinds of art, which take turns."""
    used: int = 40
    """The artist's pictures that the model is trained on."""
    unused: int = 8
    """Further originals that are probed."""
    others: int = 0
    """Other people's unmarked pictures in the training set."""
    trained_on: str = "copies"
    """Or 'originals', 'look-alikes' or 'another key'."""
    disguised: bool = False
    """No metadata, a random fixed square of each picture, and flips."""
    keys: tuple[int, ...] = KEYS[:1]
    adapter: str = "kohya"
    buckets: bool = True
    side: int = 512
    views: int = 100
    batch: int = 1
    learning_rate: float = 2e-3
    samples: int = 8
    strangers: int = 10_000
    sought: int = 0
    """Pictures whose crop is also searched for, as if it were not known."""


def stand_in(base):
    controls = ("originals", "look-alikes", "another key")
    return {
        f"{base}-paintings": Row(base, keys=KEYS),
        f"{base}-cel": Row(base, ("cel",), keys=KEYS),
        f"{base}-line": Row(base, ("line",), keys=KEYS),
        f"{base}-20-of-200": Row(base, used=20, others=180),
        f"{base}-disguised": Row(base, disguised=True),
        f"{base}-30-of-200-probed": Row(base, used=30, unused=170),
        **{f"{base}-{on.replace(' ', '-')}": Row(base, trained_on=on) for on in controls},
        f"{base}-by-heart": Row(base, **BY_HEART),
        f"{base}-by-heart-originals": Row(base, trained_on="originals", **BY_HEART),
    }


FULL = {"adapter": "full", "learning_rate": 1e-3}
BY_HEART = {"used": 8, "unused": 4, "views": 500, "keys": (7,), "samples": 4}
"""A set small enough, and seen often enough, for a stand-in to learn it by heart."""
ROWS = {
    "small": Row("small", ("painting", "cel", "painting", "line"), **FULL),
    "small-by-heart": Row("small", **FULL, **BY_HEART),
    "small-by-heart-drawings": Row("small", ("cel", "line"), **FULL, **BY_HEART),
    **stand_in("unet"),
    **stand_in("flow"),
    "ddpm": Row("google/ddpm-cifar10-32", adapter="attention", buckets=False, side=128),
}


def base_of(row):
    if row.base in stand_ins.SHAPES:
        return stand_ins.base(row.base)
    if row.base != "small":
        return row.base
    if not Path("runs/base/results.json").exists():
        runs.train("base", pictures.folder("pretraining"), "--preset base --seed 2 --samples 2")
    return "runs/base/control/model"


def pictures_of(row):
    """The artist's pictures, those that are used first; and the files of the training set."""
    held_out = {kind: iter(art.paths(kind, "held-out")) for kind in art.KINDS}
    own = [next(held_out[kind]) for kind in islice(cycle(row.kinds), row.used)]
    used = art.paths(row.kinds[0], "tuning")[: row.used] if row.trained_on == "look-alikes" else own
    rest = chain(*held_out.values(), *(art.paths(kind, "tuning") for kind in art.KINDS))
    pool = (path for path in rest if path not in used)
    return own + list(islice(pool, row.unused)), used + list(islice(pool, row.others))


def train(row, base, paths, key, folder):
    """As kohya does: a site's copy, a bucket, a fixed crop, cached latents and a caption each."""
    settings = Settings(
        model=base,
        adapter=row.adapter,
        rank=32,
        resolution=row.side,
        crop=row.side,
        whole_frames=True,
        steps=len(paths) * row.views // row.batch,
        batch=row.batch,
        learning_rate=row.learning_rate,
    )
    device = devices.choose()
    model, chance = models.load(settings, 0, device), np.random.default_rng(0)
    lora.add(model, settings.adapter, settings.rank)
    bucket_of = framing.usual(row.side)[0 if row.buckets and not row.disguised else 1][0]
    examples, captions, buckets = [], [], set()
    for number, path in enumerate(paths):
        content = path.read_bytes()
        if number < row.used and row.trained_on in ("copies", "another key"):
            marker = data.numbered_key(key + 100 * (row.trained_on == "another key"))
            content = marking.mark(content, marker, marking.Recipe(), CURRENT.networks()).data
        image = journey.upload(Image.open(io.BytesIO(content)).convert("RGB"))
        at = Framing.centred(image.size, bucket_of(image.size)[0])
        at = at.slid(int(chance.integers(at.slack + 1))) if row.disguised else at
        crop = at.apply(np.asarray(image))
        views = [crop, crop[:, ::-1]][: 1 + row.disguised]
        captions.append(f"{TRIGGER}, {path.stem.partition('-')[2]}")
        latents = [model.encode(Image.fromarray(view)) for view in views]
        examples.append(fit.Example(latents, model.condition(captions[-1])))
        buckets.add(at.bucket)
    stand_ins.train(model, examples, settings, folder / "checkpoint.pt")

    described = {} if row.disguised else lora.described(settings, captions, sorted(buckets))
    saved = folder / ("model" if row.adapter == "full" else "adapter.safetensors")
    if not saved.exists():
        models.save(model, saved) if row.adapter == "full" else lora.save(model, saved, described)
    return saved, metadata.parse(described)


def measure(row, base, key, folder):
    own, training_set = pictures_of(row)
    saved, training = train(row, base, training_set, key, folder)
    found, located = replace(leads(saved), training=training), originals.read(own, silent)
    order = [batch.sha256(path.read_bytes()) for path in own]
    questions = Questions.of([located[sha256] for sha256 in order], training, (), row.samples)
    examination = Examination(found, base, identify(base), questions, "auto", silent)
    seed = data.numbered_key(key).seed
    probed, probing = timed(lambda: examination.probed)
    _, drawing = timed(lambda: examination.readings)
    judged = judge_with_key(examination, set(order), seed, PRICE)

    sheet = {"model": examination.sample_paths}
    sheet |= {"base": examination.base_sample_paths} if row.base in stand_ins.SHAPES else {}
    rows = {name: list(figures.opened(paths[:8])) for name, paths in sheet.items()}
    figures.sheet(rows, folder / "samples.png")

    verdicts = [judge(probed[:n], [], [], seed, PRICE).verdict for n in range(1, row.used + 1)]
    lasting = [n + 1 for n in range(row.used) if set(verdicts[n:]) == {"detected"}]
    kinds = list(zip(probed[: row.used], cycle(row.kinds), strict=False))
    parts = {"used": probed[: row.used], "unused": probed[row.used :]}
    return {
        **asdict(judged),
        "proven": len(judged.proven),
        "key": key,
        "gap": {name: np.mean([p.gap for p in part]) for name, part in parts.items()},
        "weighted": {
            name: sum(p.features is not None for p in part) for name, part in parts.items()
        },
        "probe_z_by_kind": {
            kind: probe_test([p for p, of in kinds if of == kind], seed).z for kind in row.kinds
        },
        "fewest_pictures": min(lasting, default=None),
        "probing": probing,
        "drawing": drawing,
        "strangers": strangers(row, examination),
        "crop_errors_px": crop_errors(row, saved, base, questions),
    }


def timed(work):
    """A list, and the processor's seconds for each item with the share spent in the networks."""
    inside = []

    def watched(owner, name):
        plain = getattr(owner, name)

        def call(*arguments, **options):
            start = time.process_time()
            result = plain(*arguments, **options)
            inside.append(time.process_time() - start)
            return result

        return patch.object(owner, name, call)

    start = time.process_time()
    with (
        watched(Generator, "predict"),
        watched(AutoencoderKL, "encode"),
        watched(AutoencoderKL, "decode"),
    ):
        items = work()
    seconds = time.process_time() - start
    return items, {"seconds_each": seconds / len(items), "in_networks": sum(inside) / seconds}


def strangers(row, examination):
    """The test of keys that marked nothing. The base's samples could only lower these counts."""
    seeds = (Seed.public(f"stranger {number}") for number in range(row.strangers))
    found = [judge(examination.probed, examination.readings, [], seed, PRICE) for seed in seeds]
    return {
        "keys": row.strangers,
        **{v: sum(one.verdict == v for one in found) for v in ("suspicious", "detected")},
        "probe_z_sd": np.std([one.probe.z for one in found]),
        "highest_probe_z": max(one.probe.z for one in found),
    }


def crop_errors(row, saved, base, questions):
    """How far from the true crop the search ends, and how far it was free to slide."""
    if not row.sought:
        return []
    used, way = (
        questions.originals[: row.used],
        search.Way(framing.usual(row.side)[1][0], slides=True),
    )
    loaded, work = suspect.load(saved, base, devices.choose()), Work(leads(saved).sha256, "crops")
    gauge = Responses(loaded, used, questions.caption, work, lambda: None)
    true = {n: Framing.centred(one.size, (row.side, row.side)) for n, one in enumerate(used)}
    return [
        {"error": search.find(gauge, n, way, False).offset - true[n].offset, "slack": true[n].slack}
        for n in [n for n in true if true[n].slack][: row.sought]
    ]


def table():
    rows = [
        [
            name,
            one["key"],
            f"{one['gap']['used']:.1%}, {one['gap']['unused']:.1%}",
            *(f"{one[test]['z']:.1f}" for test in ("probe", "base_probe", "samples")),
            one["verdict"] + (f" (p {one['p_value']:.0e})" if one["p_value"] else ""),
            one["fewest_pictures"] or "",
            "{suspicious} and {detected} of {keys:,}".format(**one["strangers"]),
        ]
        for name, kept in sorted(runs.kept("models").items())
        for one in kept.get("keys", ())
    ]
    headings = ["Row", "Key", "Gap: used, unused", "Probe z", "Base z", "Samples z", "Verdict"]
    runs.print_table([*headings, "Fewest pictures", "Strangers suspicious and detected"], rows)


def main(names, most_keys):
    for name in names:
        row = ROWS[name]
        base, keys = base_of(row), row.keys[:most_keys]
        found = [measure(row, base, key, Path("runs/models", f"{name}-{key}")) for key in keys]
        print(name, *found, flush=True)
        runs.keep("models", name, {"row": asdict(row), "keys": found})


if __name__ == "__main__":
    chosen = [argument for argument in sys.argv[1:] if argument != "--first-key"]
    if chosen == ["table"]:
        table()
    else:
        main(chosen or ROWS, 1 if "--first-key" in sys.argv else None)
