"""A module for each container.

Each has `size(data)`, the width and height from the header, and `decode(data)`, the samples as they
are stored. Those that copies are written in have `encode`.
"""
