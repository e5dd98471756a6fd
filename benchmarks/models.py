"""Does an audit find the mark in an adapter? The runs behind docs/models.md.

Usage: python -m benchmarks.models [ROW | ROW:KEY]...
       python -m benchmarks.models table

With no name it does every row, and all but those named `small-` need a graphics card. Several may
run at once, and each takes up the bases and adapters that another has finished.
"""

import sys
from dataclasses import asdict

import numpy as np

from benchmarks import adapters, runs
from coprguard_cli.images import batch
from coprguard_cli.jobs.model import originals
from coprguard_cli.jobs.model.audit import judge_with_key
from coprguard_cli.jobs.model.examine import Examination, Questions, identify
from coprguard_cli.jobs.model.judge import judge
from coprguard_cli.jobs.model.leads import leads
from coprguard_cli.keys.key import Seed
from coprguard_cli.progress import silent
from coprguard_cli.statistics import looks
from coprguard_cli.training.diffusion import data, figures

PRICE = looks.price_of_fresh(1)


def measure(row, key, saved):
    base, own, found = adapters.base_of(row), adapters.pictures_of(row)[0], leads(saved)
    located, order = originals.read(own, silent), [batch.sha256(p.read_bytes()) for p in own]
    questions = Questions.of([located[one] for one in order], found.training, (), row.samples)
    examination = Examination(found, base, identify(base), questions, "auto", silent)
    seed, probed = data.numbered_key(key).seed, examination.probed
    judged = judge_with_key(examination, set(order), seed, PRICE)
    figures.sheet(
        {"": list(figures.opened(examination.sample_paths[:8]))}, saved.with_name("samples.png")
    )

    verdicts = [judge(probed[:n], [], [], seed, PRICE).verdict for n in range(1, row.used + 1)]
    lasting = [n + 1 for n in range(row.used) if set(verdicts[n:]) == {"detected"}]
    parts = {"used": probed[: row.used], "unused": probed[row.used :]}
    true = [adapters.framing_of(row, number, path) for number, path in enumerate(own)]
    return {
        "row": asdict(row),
        "key": key,
        **asdict(judged),
        "proven": {
            name: sum(p.original.sha256 in judged.proven for p in part)
            for name, part in parts.items()
        },
        "gap": {name: np.mean([p.gap for p in part]) for name, part in parts.items()},
        "weighted": {
            name: sum(p.features is not None for p in part) for name, part in parts.items()
        },
        "crops_found": sum(map(is_near, (p.framing for p in parts["used"]), true, strict=False)),
        "fewest_pictures": min(lasting, default=None),
        "strangers": strangers(row, examination) if key == row.keys[0] else None,
    }


def is_near(found, true):
    """Within a pixel, flipped or not."""
    found = found.mirrored() if found.flipped else found
    return found.bucket == true.bucket and abs(found.offset - true.offset) <= 1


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


def table():
    def span(values, form):
        return " to ".join(dict.fromkeys(format(v, form) for v in (min(values), max(values))))

    kept, rows = runs.kept("models"), []
    for name, row in adapters.ROWS.items():
        if keys := [kept[f"{name}-{key}"] for key in row.keys if f"{name}-{key}" in kept]:
            fewest = [one["fewest_pictures"] for one in keys if one["fewest_pictures"]]
            rows.append(
                [
                    f"`{name}`",
                    ", ".join(
                        f"{np.mean([one['gap'][part] for one in keys]):.0%}"
                        for part in ("used", "unused")
                    ),
                    *(span([one[t]["z"] for one in keys], ".1f") for t in ("probe", "samples")),
                    f"{sum(one['verdict'] == 'detected' for one in keys)} of {len(keys)}",
                    span(fewest, "d") if fewest else "",
                    *((keys[0]["strangers"] or {}).get(v, "") for v in ("suspicious", "detected")),
                ]
            )
    headings = ["Row", "Gap: used, unused", "Probe z", "Samples z", "Detected", "Fewest pictures"]
    runs.print_table([*headings, "Strangers suspicious", "Strangers detected"], rows)


def main(chosen):
    for name, _, only in (one.partition(":") for one in chosen):
        for key, saved in adapters.trained(name).items():
            if only in ("", str(key)):
                found = measure(adapters.ROWS[name], key, saved)
                print(name, found, flush=True)
                runs.keep("models", f"{name}-{key}", found)


if __name__ == "__main__":
    table() if sys.argv[1:] == ["table"] else main(sys.argv[1:] or adapters.ROWS)
