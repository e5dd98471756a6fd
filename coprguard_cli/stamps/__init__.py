"""Timestamps over keys and pictures: the hash tree, the authority, and the proofs in reports."""
