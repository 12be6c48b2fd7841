"""A folder for each family: its maths, its models, its estimators and its PyMC statement."""
