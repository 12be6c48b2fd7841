"""Multivariate t classes."""
