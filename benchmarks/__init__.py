"""Measurements of genclass beside its peers. Run each as `python -m benchmarks.NAME`."""
