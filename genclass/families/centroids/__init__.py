"""Diagonal LDA in which most features do not differ between the classes."""
