"""Scoring, comparing and checking classifiers."""
