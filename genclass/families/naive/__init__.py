"""Naive Bayes over normal, kernel, categorical and count columns."""
