"""A PyMC model of one's own, or a posterior that was sampled elsewhere, as a classifier."""
