"""Moved to generators/autoencoder.py."""

from coprguard_cli.generators.autoencoder import Autoencoder, to_image, to_tensor
from coprguard_cli.generators.devices import has_bfloat16

__all__ = ["Autoencoder", "has_bfloat16", "to_image", "to_tensor"]
