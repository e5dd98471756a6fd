"""Audits a model file: what it says of itself, and with its base, what it has learned."""
