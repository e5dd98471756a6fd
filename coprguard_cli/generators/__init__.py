"""Reads, loads, samples and probes diffusion models. Only `files` and `metadata` need no torch."""
