"""The maths of `Stack` and `Stepwise`: blending members, dealing rows, and forward selection."""
