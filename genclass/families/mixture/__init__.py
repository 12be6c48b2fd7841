"""Classes that are mixtures of normal subclasses."""
