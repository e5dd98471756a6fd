"""Trains and exports the networks that embed and extract the mark."""
