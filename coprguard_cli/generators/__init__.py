"""Reads, loads, samples and probes diffusion models. No module here ever sees a key."""
