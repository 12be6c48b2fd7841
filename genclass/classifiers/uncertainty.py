"""Intervals on class probabilities."""

from genclass.classifiers.base import GenerativeClassifier


class Uncertainty(GenerativeClassifier):
    pass
