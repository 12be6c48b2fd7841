"""The densities of single features that naive Bayes multiplies, in both forms."""
