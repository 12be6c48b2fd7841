"""Classes whose densities are given."""
