"""From a user's table to rows of numbers: columns, labels, formulas and Dask blocks."""
