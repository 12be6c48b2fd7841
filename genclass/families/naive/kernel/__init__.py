"""Columns with a smooth density: kernel sums, and log-splines."""
