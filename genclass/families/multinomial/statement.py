"""The multinomial model in PyMC."""

import pymc as pm

from genclass.core.rows import Array, Rows, positions_in
from genclass.mcmc.labels import labelled, model_of_labels


def model_of_counts(
    rows: Rows,
    prior: Array,
    class_prior: Array,
    concentration: Array | None,
    coords: dict[str, Array],
) -> pm.Model:
    """θ_k ~ Dirichlet(prior), and x | y ~ Multinomial(θ_y) at each row's own total."""
    if (rows.X % 1).any():
        raise ValueError("PyMC's multinomial needs whole counts, and X has fractions.")
    tables = {"features": ("feature", rows.X.astype(float))}
    coords = coords | {"row": positions_in(rows)}
    with model_of_labels(rows.codes, tables, class_prior, concentration, coords) as model:
        X, y = labelled()
        theta = pm.Dirichlet("theta", prior, dims=("class_label", "feature"))
        pm.Multinomial("x", X.sum(axis=1), theta[y], observed=X, dims=("row", "feature"))
    return model
