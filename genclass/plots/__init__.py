"""Figures, a file for each kind. This is the only package that imports Matplotlib."""
