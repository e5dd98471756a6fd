"""Finds the artist's pictures in other images, without any key."""
