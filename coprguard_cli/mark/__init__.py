"""Makes and reads the mark."""
