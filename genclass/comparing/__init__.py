"""Many classifiers scored on the same held-out rows."""
