"""One model of a picture's credits, read from every kind of block and written to each."""
