"""Rows that are not fully known: missing cells, Student scales, subclasses and labels.

Given these latent variables the classes are normal and the prior is conjugate. So EM takes their
expectation, Gibbs sampling draws them, and both then work on moments.
"""
