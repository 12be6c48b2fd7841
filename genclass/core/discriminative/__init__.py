"""Learners of p(k | x) that assume no shape for the classes."""
