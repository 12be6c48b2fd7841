"""Held-out probabilities for a posterior that was sampled elsewhere, and cannot be refitted."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import log_softmax
from scipy.stats import rankdata

from genclass.core.errors import listed, warn
from genclass.core.log_space import log, log_mean_exp
from genclass.core.rows import Array
from genclass.evaluation.importance import smoothed_rows
from genclass.evaluation.refitting import HeldOut
from genclass.tables.schema import Table

_LEAST_AGREEMENT = 0.5  # a rank correlation; group effects lower it, and another order ruins it


def imported_held_out(
    model: Any, X: Table, groups: Array | None, together: Array | None
) -> HeldOut:
    """By PSIS: a draw's weight is 1 / the likelihood of the rows that are held out.

    `groups` names each row's group, and the rows that share a code in `together` go out at once.
    """
    log_likelihood, term = _terms(model, len(X), groups)
    if groups is None:
        _warn_if_reordered(log_likelihood.mean(axis=1), model.score_samples(X))
    unit = term if together is None else together
    totals = np.zeros((unit.max() + 1, log_likelihood.shape[1]))
    terms, first_rows = np.unique(term, return_index=True)
    np.add.at(totals, unit[first_rows], log_likelihood[terms])
    weights, pareto_k = smoothed_rows(-totals)

    draws = model.sampled()
    matrix = model.columns_.take(model.design_matrix(X)).astype(float)
    log_density = [
        log_mean_exp(sum(draws.factors(matrix[run])) + weights[unit[run]])
        for run in draws.blocks(len(X))
    ]
    shares = model.class_prior_
    if groups is not None and model.class_prior_draws_ is not None:
        # The refitted models lose the group from their p(y) too.
        shares = (np.exp(weights) @ model.class_prior_draws_)[unit]
    log_proba = log_softmax(np.hstack(log_density).T + log(shares), axis=1)
    method = f"PSIS{'-LOO' if groups is None else ' by group'}, never refitted"
    return HeldOut(log_proba, method, model, np.maximum(pareto_k, 0)[unit])


def _warn_if_reordered(stated: Array, own: Array) -> None:
    """The weights of another row leave this one in, and so flatter the model."""
    if np.corrcoef(rankdata([stated, own], axis=1))[0, 1] < _LEAST_AGREEMENT:
        warn(
            "The tree's log likelihood hardly agrees with the densities of these rows. Unless they "
            "are the rows that were sampled, in the same order, the model's score is wrong."
        )


def _terms(model: Any, n_rows: int, groups: Array | None) -> tuple[Array, Array]:
    """The terms of the log likelihood (terms, draws), and the term that each row belongs to."""
    if (terms := model.log_likelihood_) is None:
        raise ValueError(
            "A model from from_datatree is scored by its log likelihood, and this tree had none. "
            "Call pm.compute_log_likelihood on the tree first."
        )
    if groups is None and terms.sizes.get("row") != n_rows:
        raise ValueError(
            f"The tree's log likelihood has {terms.shape[1]:,} {terms.dims[1]}s, and the table "
            f"{n_rows:,} rows. Give the rows that were sampled, in the same order, and their "
            "groups= if the log likelihood is by group."
        )
    if groups is None:
        return terms.to_numpy().T, np.arange(n_rows)
    if "group" not in terms.dims:
        raise ValueError(
            "To hold out groups, the tree needs a log likelihood for each group, with the group's "
            "effect integrated out. This one has it by row."
        )
    names = terms.indexes["group"].astype(str)
    term = names.get_indexer(stated := pd.Index(groups).astype(str))
    if len(unmatched := names.symmetric_difference(stated)):
        raise ValueError(
            f"The groups must be those of the tree's log likelihood, but {listed(unmatched)} are "
            "in only one of the two. Label the tree's dimension with the groups' names."
        )
    return terms.to_numpy().T, term
