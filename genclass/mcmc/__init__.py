"""The PyMC models and their sampler."""
