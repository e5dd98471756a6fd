"""The window: a local page over the same jobs and the same words as the command line."""
