"""Keys, statistics and records: all that turns readings of images into a verdict."""
