"""Does the mark pass through diffusion training? The runs behind docs/diffusion.md.

Usage: python -m benchmarks.diffusion [RUN... | table]

With no name it does every run, in about six core-hours. Each can be stopped and resumed.
"""

import shutil
import sys
from pathlib import Path

from benchmarks import art, pictures, runs
from coprguard_cli.training import journey
from coprguard_cli.training.diffusion import data, figures, results

LATENT = "--preset fine-tune --model runs/base/control/model --seed 2 --no-control"
LORA = f"{LATENT} --adapter convolutions --learning-rate 1e-3"
FULL = f"{LATENT} --learning-rate 3e-4"
DDPM = (
    "--preset fine-tune --model google/ddpm-cifar10-32 --adapter attention --learning-rate 2e-3 "
    "--resolution 128 --crop 32 --tiled --sampling-steps 10 --no-control"
)
SHORT = f"{LORA} --key 6 --steps 600 --samples 10"
KEYS = range(6, 11)
"""Lower numbers were seen while the mark was tuned."""
DRAWINGS = ("cel", "line")
RUNS = {
    **{f"full-{n}": f"{FULL} --key {k} --steps 1000 --samples 24" for n, k in enumerate(KEYS, 1)},
    **{f"lora-{n}": f"{LORA} --key {k} --samples 32" for n, k in enumerate(KEYS, 1)},
    **{
        f"{kind}-{strength}": f"{FULL} --key 6 --steps 600 --samples 10 --strength {strength}"
        for kind in DRAWINGS
        for strength in ("subtle", "standard", "strong")
    },
    "large": f"{FULL} --key 6 --steps 1000 --samples 24",
    "flips": f"{LORA} --key 6 --flip --samples 64 --baseline",
    "grey": f"{LORA} --key 6 --grey --samples 64 --baseline",
    "ddpm": f"{DDPM} --key 6 --samples 64 --baseline",
    "two-artists": f"{FULL} --key 6 --artists 2 --samples 64",
    "marked-25": f"{FULL} --key 6 --marked 0.25 --samples 128",
    "marked-10": f"{FULL} --key 6 --marked 0.1 --samples 128",
    "marked-5": f"{FULL} --key 6 --marked 0.05 --steps 600 --samples 10",
    "marked-1": f"{FULL} --key 6 --marked 0.01 --steps 600 --samples 10",
    "steps-600": SHORT,
    "subtle": f"{SHORT} --strength subtle",
    "strong": f"{SHORT} --strength strong",
    "control-full": f"{FULL} --key 6 --marked 0 --steps 1000 --samples 16",
    "control-lora": f"{LORA} --key 6 --marked 0 --samples 32",
}


def cell(audit):
    if not audit or audit.get("z") is None:
        return ""
    return f"{audit['verdict']} (z {audit['z']:.1f}, p {audit['p_value']:.0e})"


def table():
    kept, rows = runs.kept("diffusion"), []
    for name in filter(kept.__contains__, RUNS):
        for subject, audit in kept[name]["audits"].items():
            tests = audit, audit.get("spread"), audit.get("with_baseline")
            rows.append([name, subject, audit["images"], *map(cell, tests)])
    headings = ["Run", "Samples of", "Images", "Whole set", "Weaker half", "With baseline"]
    runs.print_table(headings, rows)


def trained_on(name):
    kind = name.partition("-")[0]
    if kind not in DRAWINGS:
        return pictures.folder("large" if name == "large" else "portraits")
    folder = Path("runs", f"{kind}-art")
    folder.mkdir(parents=True, exist_ok=True)
    for path in art.paths(kind, "held-out")[::2][:20]:
        shutil.copy(path, folder)
    return folder


def upscaled(name, key):
    """Audit the marked model's samples as they might be posted: twice as large, as JPEG 85."""
    paths, folder = sorted(Path("runs", name, "marked/samples").iterdir()), Path("runs", name, "x2")
    folder.mkdir(exist_ok=True)
    for path, image in zip(paths, figures.opened(paths), strict=True):
        journey.resize(image, 2).save(folder / f"{path.stem}.jpg", quality=85)
    return results.of_samples([folder], data.numbered_key(key))


def main(names):
    if not Path("runs/base/results.json").exists():
        runs.train("base", pictures.folder("pretraining"), "--preset base --seed 2 --samples 2")
    for name in names:
        run = runs.train(name, trained_on(name), RUNS[name])
        if "marked" in run["audits"]:
            run["audits"]["marked, upscaled"] = upscaled(name, run["settings"]["key"])
        runs.keep("diffusion", name, run)


if __name__ == "__main__":
    table() if sys.argv[1:] == ["table"] else main(sys.argv[1:] or RUNS)
