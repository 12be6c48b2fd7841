"""Holding rows out, on arrays: dealing folds, refitting on them, and the downdate."""
