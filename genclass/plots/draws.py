"""For the plots of a Bayesian classifier: draws on the columns shown, and the plug-in twin."""

from typing import Any

import numpy as np
from sklearn.base import clone

from genclass.classifiers.bayesian import BayesianClassifier
from genclass.core.errors import NotEstimableError, type_name
from genclass.core.rows import Array
from genclass.core.seeds import stream
from genclass.plots.observed import require_classifier
from genclass.tables.schema import Table


def require_bayesian(model: Any) -> None:
    if not isinstance(model, BayesianClassifier):
        raise TypeError(
            f"This plot needs a posterior of class densities that it can draw from, which "
            f"{type_name(model)} lacks. Give a Bayesian form, such as BayesianLDA."
        )


def fitted_twin(model: Any, X: Table, y: Any, given: Any) -> tuple[Any, str]:
    """The given one or the twin fitted to the rows, and the reason if it has no estimate."""
    if given is not None:
        require_classifier(given)
        if given.classes_.tolist() != model.classes_.tolist():
            raise ValueError("plug_in has other classes than the model. Fit both to the same rows.")
        return given, ""
    twin = clone(model.plug_in())
    try:
        return twin.fit(X, y), ""
    except NotEstimableError as error:
        return twin, str(error)


def log_density_draws(model: BayesianClassifier, columns: Array, X: Array, most: int) -> Array:
    """log f_k(x | θ_s) on these columns, (K, n, S), for up to `most` draws from all chains."""
    posterior: Any = model.fit_.posterior
    sampled = posterior.marginal(columns).sampled(most, stream(model.seed_, 2))
    chosen = np.linspace(0, sampled.n_draws - 1, min(most, sampled.n_draws)).astype(int)
    runs = sampled.blocks(len(X))
    return np.hstack([sum(part[..., chosen] for part in sampled.factors(X[run])) for run in runs])
