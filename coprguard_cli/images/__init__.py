"""Finds, reads and writes pictures, with their metadata."""
