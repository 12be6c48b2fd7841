"""The normal models in PyMC, on which the Student, mixture and regularised models build."""
