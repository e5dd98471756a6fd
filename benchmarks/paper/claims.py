"""One function for each of the paper's claims. Each returns its figures, and may draw a picture."""

from functools import cache
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from benchmarks import pictures
from benchmarks.paper import data, iem, latent, pixel, scores
from coprguard_cli.jobs.audit import AuditOptions, audit_apart
from coprguard_cli.keys import logos
from coprguard_cli.keys.key import Seed
from coprguard_cli.mark.v1 import FRAME, scrambler
from coprguard_cli.mark.versions import CURRENT
from coprguard_cli.reports import recovered
from coprguard_cli.spectra import summary
from coprguard_cli.statistics import looks
from coprguard_cli.training.diffusion import figures

DOCS = Path("docs/images")
WHOLE_KEY = pixel.WHOLE.shares[0].key
MOST_READ = 500
"""Images for the slower measures: the signature, the spectra and the whole audit."""
PAPERS_SAMPLES = 100
"""For the paper's own samplers, which take eight times as long or more."""
TESTED_ROUND_TRIPS = 24
SECOND_SAMPLES = 20_000
SECOND_LOOK = looks.price_of_fresh(2) / looks.price_of_fresh(1)


@cache
def in_samples(name):
    return data.kept(f"{name} watermarks", lambda: scores.read(pixel.samples(name)))


@cache
def in_training_set(name):
    images = pixel.training_set(pixel.RUNS[name])["images"]
    return data.kept(f"{name} training watermarks", lambda: scores.read(images))


def as_folder(name, images):
    folder = data.FOLDER / "folders" / name
    folder.mkdir(parents=True, exist_ok=True)
    for number, image in enumerate(images[:MOST_READ]):
        Image.fromarray(image).save(folder / f"{number:03}.png", compress_level=1)
    return folder


def shown(watermarks, key):
    return recovered.watermark(scores.pooled(watermarks), key.seed)


def shares():
    """The picture layer in each pixel model's samples, in its training set and in the control."""
    found = {}
    for name in ("whole", "half", "tenths", "hundredths", "no-positions"):
        run, found[name] = pixel.RUNS[name], {"strangers": scores.strangers(in_samples(name))}
        psnr = pixel.training_set(run)["psnr"]
        for share in run.shares:
            found[name][share.name] = {
                "marked": len(psnr[share.name]),
                "psnr": float(np.mean(psnr[share.name])),
                "samples": scores.picture_layer(in_samples(name), share.key),
                "training_set": scores.picture_layer(in_training_set(name), share.key),
                "control": scores.picture_layer(in_samples("control"), share.key),
            }
    found["control"] = {"strangers": scores.strangers(in_samples("control"))}
    return found


def second_attempt():
    """1% again, with a smoother sampler, more samples and `scores.trimmed`.

    All three were chosen after a look at the tuning key. It pays for a second look, and for reading
    it in two ways.
    """
    plain = data.kept(
        "hundredths DDIM watermarks",
        lambda: scores.read(pixel.draw("hundredths", SECOND_SAMPLES, "ddim")),
    )
    sets = {"plain": plain, "trimmed": scores.trimmed(plain)}
    sets["control, trimmed"] = scores.trimmed(in_samples("control"))
    price = 2 * SECOND_LOOK
    return {
        name: {s.name: scores.picture_layer(marks, s.key, price) for s in pixel.HUNDREDTHS}
        | {"strangers": scores.strangers(marks)}
        for name, marks in sets.items()
    }


def sheets():
    """Some samples, and the watermark in the pooled samples."""
    rows = {
        "The first ten samples of the pixel model": pixel.samples("hundredths")[:10],
        "The first ten samples of the latent model": latent.samples("whole")[:10],
    }
    rows = {label: list(map(Image.fromarray, images)) for label, images in rows.items()}
    figures.sheet(rows, DOCS / "paper-samples.jpg", FRAME)

    runs = ["whole", "half", "tenths", "tenths", "hundredths", "control"]
    keys = [share.key for name in runs[:3] for share in pixel.RUNS[name].shares]
    keys += [pixel.HUNDREDTHS[1].key, WHOLE_KEY]
    rows = {
        "Each key's logo": [recovered.logo(key.seed) for key in keys],
        "In the pooled samples: 100%, 50%, 10%, 5% and 1% marked, and the control": [
            shown(in_samples(name), key) for name, key in zip(runs, keys, strict=True)
        ],
    }
    figures.sheet(rows, DOCS / "paper-watermarks.png", FRAME)


def whole_audit():
    """What the command says of the same samples, with the signature and the sorting of reposts."""
    found = {}
    for name, key in [("whole", WHOLE_KEY), ("half", pixel.RUNS["half"].shares[0].key)]:
        images = pixel.samples(name)
        found[name] = {"signature_z": scores.signature_z(images, key)}
        for generated in (False, True):
            result = audit_apart(as_folder(name, images), key, AuditOptions(generated=generated))
            found[name]["--generated" if generated else "plain"] = {
                "verdict": result.verdict,
                "p_value": result.p_value,
                "search": result.training.agreement.search,
                "taken_for_reposts": len(result.copies),
                "from_memory": result.training.from_memory,
            }
    return found


def latent_model():
    """The latent models' samples, and what the autoencoder alone leaves, with each IEM."""
    half = latent.SHARES[0]
    sets = {
        "training pictures": (latent.training_set()["images"][:TESTED_ROUND_TRIPS], half),
        "round trips": (latent.round_trips(0, TESTED_ROUND_TRIPS), half),
        "whole": (latent.samples("whole"), half),
        "whole again": (latent.samples("whole again"), half),
        **{share.name: (latent.samples("shares"), share) for share in latent.SHARES},
        "control": (latent.samples("control"), half),
    }
    prices = {"whole again": SECOND_LOOK}
    return {
        kind: {
            name: scores.picture_layer(iem.read(layer, images), share.key, prices.get(name, 1))
            for name, (images, share) in sets.items()
            if kind != "refitted" or share == half  # it was fitted with the other keys
        }
        for kind, layer in iem.layers().items()
    }


def spectra():
    """Table 7 and Fig. 14, for the model whose whole set was marked."""
    marked = pixel.training_set(pixel.WHOLE)["images"]
    samplers = {"DDIM": ("ddim", 100), "DDPM": ("ddpm", 100), "guidance": ("ddim", 50, 1.8)}
    sets = {
        name: data.kept(f"{name} samples", lambda h=how: pixel.draw("whole", PAPERS_SAMPLES, *h))
        for name, how in samplers.items()
    }
    sets |= {"DPM-Solver++": pixel.samples("whole"), "control": pixel.samples("control")}
    sets["other training pictures"] = marked[MOST_READ:]
    sets["unmarked pictures"] = pixel.training_set(pixel.RUNS["control"])["images"][-MOST_READ:]
    for name in ("clip-art", "pretraining"):
        images = figures.opened(sorted(pictures.folder(name).iterdir()))
        sets[name] = np.array([image.resize((FRAME, FRAME), Image.BOX) for image in images])

    training, found = summary.measure(as_folder("training", marked)), {}
    for name, images in sets.items():
        other = summary.measure(as_folder(name, images))
        found[name] = {
            "similarity": summary.similarity(training, other),
            "mean_magnitude_similarity": summary.magnitude_similarity(training, other),
            "picture_layer": scores.picture_layer(scores.read(images[:MOST_READ]), WHOLE_KEY),
        }
    return found


def clean_training():
    """Table 8."""
    return {
        name: scores.picture_layer(in_samples(name), WHOLE_KEY)
        for name in ("whole", *pixel.CLEAN_RUNS)
    }


def clean_scores():
    """Fig. 15: one secret with two watermark images, on unmarked pictures and on samples."""
    photographs = sorted(pictures.folder("held-out").glob("photograph-*"))[:2]
    signs = scrambler(Seed.public("figure 15"))
    marks = {
        f"watermark {letter}": signs * logos.cells(logos.from_file(path))
        for letter, path in zip("AB", photographs, strict=True)
    }
    run = pixel.RUNS["hundredths"]
    unmarked = in_training_set("hundredths")[len(data.owners(run.pictures, run.shares)) :]
    cosines = {f"unmarked pictures, {name}": unmarked @ mark for name, mark in marks.items()}
    own = CURRENT.signs(WHOLE_KEY.seed).picture
    cosines["unmarked pictures, the 100% key"] = unmarked @ own
    cosines["samples, 100% marked"] = in_samples("whole") @ own
    cosines = {name: z / CURRENT.score_scale for name, z in cosines.items()}

    figure = Figure(figsize=(7, 2.6), layout="constrained")
    axes = figure.subplots(subplot_kw={"xlabel": "cosine with the watermark", "ylabel": "density"})
    for name, values in cosines.items():
        axes.hist(values, 90, range=(-0.1, 0.5), density=True, histtype="step", label=name)
    axes.axvline(scores.FLAGGED_Z / CURRENT.score_scale, color="black", ls="--", label="threshold")
    axes.legend()
    figure.savefig(DOCS / "clean-scores.png", dpi=100)
    ceiling = cosines["unmarked pictures, the 100% key"].max()
    return {
        name: {"images": len(v), "mean": float(v.mean()), "deviation": float(v.std())}
        | {"highest": float(v.max()), "above_highest_clean": float(np.mean(v > ceiling))}
        for name, v in cosines.items()
    }


def trajectory():
    """Fig. 16: the watermark in the noisy images on the way to a DDPM sample."""
    steps, points, states = 100, (40, 60, 70, 80, 90, 100), {}
    for unet, path in pixel.paths("whole", PAPERS_SAMPLES, "ddpm", steps):
        for step, (sigma, components) in enumerate(path):
            if step in points:
                planes = unet.images(components) / (1 + sigma**2) ** 0.5  # as DDPM scales them
                states.setdefault(f"{sigma:.2g}", []).extend(data.to_levels(planes))
    found = {sigma: scores.read(images) for sigma, images in states.items()}
    rows = {
        "One sample, at noise levels " + ", ".join(states): [
            Image.fromarray(images[0]) for images in states.values()
        ],
        f"The watermark in {PAPERS_SAMPLES} of them": [shown(w, WHOLE_KEY) for w in found.values()],
    }
    figures.sheet(rows, DOCS / "trajectory.jpg", FRAME)
    return {sigma: scores.picture_layer(marks, WHOLE_KEY) for sigma, marks in found.items()}
