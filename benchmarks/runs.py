"""Runs `coprguard train diffusion` in runs/NAME, and keeps its figures in benchmarks/results."""

import json
import subprocess
import sys
from pathlib import Path

RESULTS = Path(__file__).parent / "results"


def train(name, folder, arguments):
    output = Path("runs", name)
    command = ["train", "diffusion", folder, "-o", output, *arguments.split()]
    subprocess.run([sys.executable, "-m", "coprguard_cli", *command], check=True)
    return json.loads((output / "results.json").read_text())


def keep(group, name, figures):
    path = RESULTS / group / f"{name}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(figures, indent=1) + "\n")


def kept(group):
    return {path.stem: json.loads(path.read_text()) for path in (RESULTS / group).glob("*.json")}


def print_table(headings, rows):
    for row in [headings, ["---"] * len(headings), *rows]:
        print("| " + " | ".join(map(str, row)) + " |")
    print()
