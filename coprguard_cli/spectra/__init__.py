"""Spectra of a folder of images, as the paper measures them."""
