"""Classifiers made of other classifiers, which they choose or weight on held-out rows."""
