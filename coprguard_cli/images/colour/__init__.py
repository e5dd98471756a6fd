"""One model of what a picture's samples mean, whichever container stated it."""
