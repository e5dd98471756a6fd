"""Keys: making, storing and backing them up, and signing with them."""
