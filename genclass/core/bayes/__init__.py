"""Priors, posteriors, and intervals on class probabilities."""
