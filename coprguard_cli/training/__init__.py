"""Training and verification. The only package that imports torch."""
