"""Does the mark pass through diffusion training? The runs behind docs/diffusion.md.

Usage: python -m benchmarks.diffusion [RUN... | table]

With no name it does every run, in about three core-hours. Each can be stopped and resumed.
"""

import sys
from pathlib import Path

from benchmarks import runs

LATENT = "--preset fine-tune --model runs/base/control/model --seed 2 --no-control"
LORA = f"{LATENT} --adapter convolutions --learning-rate 1e-3 --steps 2000"
FULL = f"{LATENT} --learning-rate 3e-4 --steps 1000"
DDPM = (
    "--preset fine-tune --model google/ddpm-cifar10-32 --adapter attention --learning-rate 2e-3 "
    "--resolution 128 --crop 32 --tiled --steps 400 --samples 12 --sampling-steps 10 --no-control"
)
SHORT = f"{LORA} --key 1 --steps 600 --samples 8"
RUNS = {
    **{f"lora-{key}": f"{LORA} --key {key} --samples 32" for key in (1, 2)},
    **{f"lora-{key}": f"{LORA} --key {key} --samples 32 --steps 1200" for key in (3, 4, 5)},
    **{f"full-{key}": f"{FULL} --key {key} --samples 16" for key in (1, 2)},
    **{f"full-{key}": f"{FULL} --key {key} --samples 12 --steps 800" for key in (3, 4, 5)},
    "large": f"{LORA} --key 3 --samples 32 --steps 1200",
    "flips": f"{LORA} --key 1 --flip --steps 1500 --samples 16 --baseline",
    "grey": f"{LORA} --key 1 --grey --steps 1500 --samples 16 --baseline",
    "ddpm": f"{DDPM} --key 1 --baseline",
    "two-artists": f"{FULL} --key 1 --artists 2 --samples 16",
    "marked-25": f"{FULL} --key 1 --marked 0.25 --samples 16 --baseline",
    "marked-10": f"{FULL} --key 1 --marked 0.1 --steps 800 --samples 12 --baseline",
    "marked-5": f"{FULL} --key 1 --marked 0.05 --steps 600 --samples 8",
    "marked-1": f"{FULL} --key 1 --marked 0.01 --steps 600 --samples 8",
    "steps-600": SHORT,
    "subtle": f"{SHORT} --strength subtle",
    "strong": f"{SHORT} --strength strong",
    "control-lora": f"{LORA} --key 1 --marked 0 --steps 1200 --samples 24",
    "control-full": f"{FULL} --key 1 --marked 0 --steps 800 --samples 12",
}


def cell(audit):
    return f"{audit['verdict']} (z {audit['z']:.1f}, p {audit['p_value']:.0e})"


def table():
    results, rows = runs.kept("diffusion"), []
    for name in filter(results.__contains__, RUNS):
        for subject, audit in results[name]["audits"].items():
            less = audit.get("with_baseline")
            rows.append([name, subject, audit["images"], cell(audit), cell(less) if less else ""])
    runs.print_table(["Run", "Samples of", "Images", "Verdict", "With baseline"], rows)


def main(names):
    if not Path("runs/base/results.json").exists():
        runs.train("base", "pretraining", "--preset base --seed 2 --samples 2")
    for name in names:
        folder = "large" if name == "large" else "portraits"
        runs.keep("diffusion", name, runs.train(name, folder, RUNS[name]))


if __name__ == "__main__":
    table() if sys.argv[1:] == ["table"] else main(sys.argv[1:] or RUNS)
