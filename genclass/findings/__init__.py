"""What is read from a fit: decisions, evidence, typicality, shares and explanations."""
