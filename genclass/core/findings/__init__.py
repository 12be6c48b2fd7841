"""What is read from class densities: their least error, their misfit, shares and explanations."""
