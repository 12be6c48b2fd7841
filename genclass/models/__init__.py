"""The statistical models: frozen values that fit arrays, and know no tables or labels."""
