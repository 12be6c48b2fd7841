"""Naive Bayes over normal, kernel, categorical and count columns."""

from genclass.families.naive import surprises  # noqa: F401  # it registers their typicality
