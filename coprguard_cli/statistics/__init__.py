"""From readings of images to p-values."""
