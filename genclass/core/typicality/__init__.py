"""How usual a row is in a class: the score of the model itself, and its calibration."""
