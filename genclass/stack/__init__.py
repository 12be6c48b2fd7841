"""Several classifiers, calibrated and blended."""
