"""Visibility, survival and false alarms on the held-out pictures, each with a key of its own.

Usage: python -m benchmarks.robustness [false-alarms] [survival] [table]

It takes about 15 minutes on one core, nearly all in the autoencoder.
"""

import hashlib
import io
import json
import shutil
import sys
import tempfile
from importlib import resources
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from benchmarks import pictures, runs
from coprguard_cli.errors import UnsuitableError
from coprguard_cli.images import display
from coprguard_cli.jobs import marking
from coprguard_cli.jobs.survey import stacked
from coprguard_cli.keys.key import Key, Seed
from coprguard_cli.mark.networks import Networks
from coprguard_cli.mark.v1 import WATERMARK_SIDE
from coprguard_cli.mark.versions import CURRENT
from coprguard_cli.matching import copies
from coprguard_cli.statistics import agreement
from coprguard_cli.training import journey
from coprguard_cli.training.diffusion.figures import as_survey

KEYS = 10_000
LEVELS = (0.1, 0.01, 1e-3, 1e-4, 1e-6)
KINDS = ("painting", "photograph", "flat")
AUTOENCODER = "Resize, JPEG 80, a square crop at 512 px, the autoencoder"


def key(label):
    return Key(label, "", Seed.public(f"held out {label}"), bytes(32))


def view(image):
    return display.shrink(np.array(image), display.VIEW_SIDE)


def protected(path, owner, strength="standard"):
    copy = marking.mark(path.read_bytes(), owner, marking.Recipe(strength), CURRENT.networks())
    return Image.open(io.BytesIO(copy.data)), copy


def crop(image, chance):
    left, top = (round(chance.uniform(0, 0.2) * side) for side in image.size)
    return image.crop((left, top, left + image.width * 4 // 5, top + image.height * 4 // 5))


def journeys(image, chance, autoencoder):
    return {
        "Resize to 67% and JPEG 80": journey.jpeg(journey.resize(image, 0.67), 80),
        "JPEG 50": journey.jpeg(image, 50),
        "Mirror": ImageOps.mirror(image),
        "A crop to 80% of each side, anywhere": crop(image, chance),
        AUTOENCODER: autoencoder.round_trip(journey.square(journey.upload(image), 512, chance)),
    }


def without_iem():
    """The IEM adds a correction, so with its last layer at zero it does nothing."""
    import onnx

    folder = Path(
        shutil.copytree(
            str(resources.files("coprguard_weights") / "v1"), Path(tempfile.mkdtemp(), "w")
        )
    )
    model, card = (
        onnx.load(folder / "extractor.onnx"),
        json.loads((folder / "model.json").read_text()),
    )
    (last,) = (
        tensor for tensor in model.graph.initializer if tensor.name.endswith("iem.last.weight")
    )
    last.raw_data = bytes(len(last.raw_data))
    onnx.save(model, folder / "extractor.onnx")
    card["sha256"]["extractor.onnx"] = hashlib.sha256(
        (folder / "extractor.onnx").read_bytes()
    ).hexdigest()
    (folder / "model.json").write_text(json.dumps(card))
    return Networks("cpu", folder)


def visibility(before, after):
    import flip_evaluator
    from skimage.metrics import structural_similarity

    change = np.abs(after.astype(int) - before).max(axis=2)
    flat = ~cv2.morphologyEx(before, cv2.MORPH_GRADIENT, np.ones((3, 3))).any(axis=2)
    unit = [pixels.astype(np.float32) / 255 for pixels in (before, after)]
    return {
        "ssim": float(structural_similarity(*unit, channel_axis=2, data_range=1)),
        "flip": float(flip_evaluator.evaluate(*unit, "LDR", applyMagma=False)[1]),
        "flat_moved": int(change[flat].max(initial=0)),
        "grey_tinted": int(np.ptp(after, axis=2)[np.ptp(before, axis=2) == 0].max(initial=0)),
    }


def survival(paths):
    import torch

    from coprguard_cli.training.autoencoder import Autoencoder

    autoencoder, plain, rows = Autoencoder(torch.device("cpu")), without_iem(), []
    thumbnails = {path.stem: copies.thumbnail(view(Image.open(path))) for path in paths}
    originals = copies.Originals(thumbnails.items())
    for number, path in enumerate(paths):
        owner, row = key(path.stem), {"name": path.stem, "kind": path.stem.split("-")[0]}
        rows.append(row)
        try:
            image, copy = protected(path, owner)
        except UnsuitableError:
            continue
        row |= {"psnr": copy.psnr, "weak": copy.weak, "z": {}, "copy": {}}
        row |= visibility(np.array(Image.open(path)), np.array(image))
        for name, edited in journeys(image, np.random.default_rng(number), autoencoder).items():
            row["copy"][name] = originals.find(copies.thumbnail(view(edited))) is not None
            variants = {name: CURRENT.networks()} | (
                {"The same, without the IEM": plain} if name == AUTOENCODER else {}
            )
            for label, networks in variants.items():
                z = agreement.z_scores(
                    CURRENT, CURRENT.read(networks, view(edited)), CURRENT.signs(owner.seed)
                )
                row["z"][label] = np.round(z, 2).tolist()
    return rows


def false_alarms(paths):
    strangers = stacked(Seed.public(f"stranger {number}") for number in range(KEYS))
    clean = [CURRENT.read(CURRENT.networks(), view(Image.open(path))) for path in paths]
    paintings = [path for path in paths if path.stem.startswith("painting")]
    theirs = [
        CURRENT.read(CURRENT.networks(), view(protected(p, key("other"), "strong")[0]))
        for p in paintings
    ]

    def flagged(readings):
        scores = [
            agreement.score(CURRENT, agreement.z_scores(CURRENT, r, strangers)) for r in readings
        ]
        return float(np.mean(np.array(scores) >= CURRENT.networks().card["threshold"]))

    def accused(readings):
        p = agreement.p_values(CURRENT, as_survey(readings).pooled(), strangers).min(axis=0)
        return [int((p <= level).sum()) for level in LEVELS]

    one_style = [reading for path, reading in zip(paths, clean, strict=True) if path in paintings]
    sets = {
        "One style": one_style,
        "Duplicates": one_style[:1] * 60,
        "Another artist's marks": theirs,
    }
    known = copies.Originals((p.stem, copies.thumbnail(view(Image.open(p)))) for p in paths)
    unrelated = sorted(pictures.folder("tuning").iterdir())
    mistaken = {p.stem: known.find(copies.thumbnail(view(Image.open(p)))) for p in unrelated}
    return {
        "flagged": {"Clean": flagged(clean), "Marked with another key": flagged(theirs)},
        "accused": {name: accused(readings) for name, readings in sets.items()},
        "mistaken_for_copies": mistaken,
    }


def table():
    results = runs.kept("robustness")
    rows, alarms = results["survival"], results["false-alarms"]
    limit = CURRENT.networks().card["threshold"] * WATERMARK_SIDE
    groups = [[row for row in rows if row["kind"] == kind] for kind in KINDS] + [rows]
    done = [[row for row in group if "psnr" in row] for group in groups]

    def line(name, cell):
        return [name, *(cell(group) for group in done)]

    def share(test):
        return lambda group: f"{np.mean([test(row) for row in group]):.0%}"

    def mean(name, digits):
        return lambda group: f"{np.mean([row[name] for row in group]):.{digits}f}"

    lines = [["Protected", *(f"{len(d)} of {len(g)}" for d, g in zip(done, groups, strict=True))]]
    lines += [line("Called weak", lambda group: sum(row["weak"] for row in group))]
    lines += [line("PSNR, mean", mean("psnr", 1))]
    lines += [line("PSNR, lowest", lambda group: f"{min(row['psnr'] for row in group):.1f}")]
    lines += [line("SSIM", mean("ssim", 4)), line("FLIP", mean("flip", 3))]
    lines += [
        line(n, lambda g, n=n: max(row[n] for row in g)) for n in ("flat_moved", "grey_tinted")
    ]
    for name in done[-1][0]["z"]:
        lines += [line(f"Flagged: {name}", share(lambda row, n=name: max(row["z"][n]) >= limit))]
        lines += [
            line(
                "  picture layer z",
                lambda g, n=name: f"{np.mean([max(r['z'][n][-2:]) for r in g]):.1f}",
            )
        ]
    for name in done[-1][0]["copy"]:
        lines += [line(f"Known as a copy: {name}", share(lambda row, n=name: row["copy"][n]))]
    runs.print_table(["", *KINDS, "all"], lines)
    runs.print_table(["Images", "Flagged"], [[n, f"{v:.4%}"] for n, v in alarms["flagged"].items()])
    runs.print_table(
        ["Keys with p at or below", *LEVELS], [[n, *v] for n, v in alarms["accused"].items()]
    )
    mistaken = {name: copy for name, copy in alarms["mistaken_for_copies"].items() if copy}
    print(f"Taken for copies, of {len(alarms['mistaken_for_copies'])} other pictures: {mistaken}")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["false-alarms", "survival", "table"]:
        if part == "table":
            table()
        else:
            measure = {"false-alarms": false_alarms, "survival": survival}[part]
            runs.keep("robustness", part, measure(sorted(pictures.folder("held-out").iterdir())))
