"""One classifier on rows that it has not seen, and checks of what it assumes."""
