"""Categorical and count columns."""
