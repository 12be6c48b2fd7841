"""A posterior that was sampled elsewhere, as a classifier."""
