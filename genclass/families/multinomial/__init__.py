"""Naive Bayes on counts of words or species: x | k ~ Multinomial(θ_k)."""
