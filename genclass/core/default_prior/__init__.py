"""The default prior: empirical Bayes, from the class moments alone. Start with `choice`."""
