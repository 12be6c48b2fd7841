"""Normal classes: LDA, QDA and their diagonal and isotropic relatives."""
