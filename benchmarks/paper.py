"""The paper's experiments at a scale for two cores. The runs behind docs/paper.md.

Usage: python -m benchmarks.paper [RUN... | figures]
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from benchmarks import pictures, runs
from coprguard_cli.jobs.audit import read
from coprguard_cli.jobs.audit.scores import Scorer
from coprguard_cli.jobs.calibrate import fit
from coprguard_cli.keys import logos
from coprguard_cli.keys.key import Seed
from coprguard_cli.mark.versions import CURRENT
from coprguard_cli.progress import silent
from coprguard_cli.spectra import summary

FRAMES = "--resolution 256 --whole-frames --no-upload --no-control --key 11 --batch 4"
SCRATCH = f"{FRAMES} --steps 800 --samples 12"
DRAW = f"{FRAMES} --model runs/scratch-100/marked/model --steps 0"
PIXEL = f"{SCRATCH} --model pixel --resolution 128 --crop 128 --learning-rate 2e-3 --samples 32"
RUNS = {
    "pixel-100": f"{PIXEL} --trajectory 5 --clean-epochs 50",
    "scratch-100": f"{SCRATCH} --trajectory 4 --clean-epochs 50",
    "scratch-10": f"{SCRATCH} --marked 0.1",
    "scratch-1": f"{SCRATCH} --marked 0.01",
    "ddim": f"{DRAW} --sampling-steps 100 --samples 12",
    "ddpm-1000": f"{DRAW} --sampler ddpm --sampling-steps 1000 --samples 6",
    "guided": f"{SCRATCH} --classes --guidance 1.8 --sampling-steps 100",
    # It goes on from a run of benchmarks.diffusion, whose mark is clear.
    "fine-tuned": "--preset fine-tune --model runs/full-1/marked/model --steps 0 --key 6 --seed 2 "
    "--learning-rate 1e-4 --no-control --samples 8 --clean-epochs 50",
}
DOCS = Path("docs/images")


def spectra():
    training = pictures.folder("frames")
    pairs = {
        name: (training, f"runs/{name}/marked/samples") for name in ("ddim", "ddpm-1000", "guided")
    }
    pairs["two classes of the training set"] = training / "humans", training / "undead"
    pairs["unrelated: clip art"] = training, pictures.folder("clip-art")
    pairs["unrelated: photographs and scenes"] = training, pictures.folder("pretraining")
    rows = []
    for name, folders in pairs.items():
        first, second = map(summary.measure, folders)
        paper, other = (
            summary.similarity(first, second),
            summary.magnitude_similarity(first, second),
        )
        haar = np.mean([paper[band] for band in ("cA", "cH", "cV", "cD")])
        values = paper["dft"], paper["dct"], paper["cA"], haar, paper["prnu"], other["dft"]
        rows.append([name, second.images, *(f"{value:.3f}" for value in values)])
    runs.print_table(
        ["", "Images", "DFT", "DCT", "cA", "DWT mean", "PRNU", "Mean magnitude DFT"], rows
    )


def clean_scores():
    """Fig. 15: one secret with two watermark images."""
    names = ("held-out", "tuning", "pretraining", "clip-art", "frames")
    watermarks = sorted(pictures.folder("held-out").glob("photograph-*"))[:2]
    seeds = [replace(Seed.public("figure 15"), logo=logos.from_file(path)) for path in watermarks]
    clean = read.images_in(read.read(map(pictures.folder, names), CURRENT, "cpu", silent))
    figure, rows = Figure(figsize=(7, 2.6), layout="constrained"), []
    axes = figure.subplots()
    for name, seed in zip("AB", seeds, strict=True):
        scores = np.array([score.value for score in map(Scorer(CURRENT, seed), clean)])
        axes.hist(scores, 50, range=(-0.02, 0.1), alpha=0.6, label=f"watermark {name}")
        figures = scores.mean(), scores.std(), scores.max(), fit(sorted(scores), 0.01)[0]
        rows.append([name, len(scores), *(f"{value:.3f}" for value in figures)])
    axes.axvline(
        CURRENT.networks().card["threshold"],
        color="black",
        linestyle="--",
        label="default threshold",
    )
    axes.set(xlabel="score", ylabel="clean images")
    axes.legend()
    figure.savefig(DOCS / "clean-scores.png", dpi=100)
    runs.print_table(["Watermark", "Images", "Mean", "SD", "Highest", "Threshold for 1%"], rows)


def by_layer(name, audit):
    layers = [audit[f"{layer}_layer"] for layer in ("signature", "picture")]
    cells = [
        f"{a['verdict']} (z {a['z']:.1f}), {a['detection_ratio']:.0%}" for a in [audit, *layers]
    ]
    return [name, audit["images"], *cells]


def figures():
    results, headings = runs.kept("paper"), ["", "Images", "Verdict, P_u", "Signature", "Picture"]
    DOCS.mkdir(parents=True, exist_ok=True)
    spectra()
    clean_scores()
    runs.print_table(headings, [by_layer(name, results[name]["audits"]["marked"]) for name in RUNS])
    for name in RUNS:
        for series in filter(results[name].__contains__, ("clean_epochs", "trajectory")):
            rows = [by_layer(*row) for row in results[name][series].items()]
            runs.print_table([f"{name}: {series}", *headings[1:]], rows)
    Image.open("runs/scratch-100/trajectory.png").save(DOCS / "trajectory.jpg", quality=85)


if __name__ == "__main__":
    for name in sys.argv[1:] or [*RUNS, "figures"]:
        if name == "figures":
            figures()
        else:
            folder = "portraits" if name == "fine-tuned" else "frames"
            runs.keep("paper", name, runs.train(name, pictures.folder(folder), RUNS[name]))
