"""Repeats the paper's experiments. The figures go to benchmarks/results/paper and docs/images.

Usage: python -m benchmarks.paper [CLAIM...]

Models and samples are trained when a claim first needs them, and kept in runs/paper.
"""

import json
import sys

from benchmarks import runs
from benchmarks.paper import claims

CLAIMS = {
    "shares": claims.shares,
    "second-attempt": claims.second_attempt,
    "audit": claims.whole_audit,
    "latent": claims.latent_model,
    "spectra": claims.spectra,
    "clean-training": claims.clean_training,
    "clean-scores": claims.clean_scores,
    "trajectory": claims.trajectory,
    "sheets": claims.sheets,
}

for name in sys.argv[1:] or CLAIMS:
    if figures := CLAIMS[name]():
        runs.keep("paper", name, figures)
        print(name, json.dumps(figures), flush=True)
