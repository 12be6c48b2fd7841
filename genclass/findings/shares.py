"""The mix of classes in a batch of unlabelled rows."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.utils.validation import check_is_fitted

from genclass.classifiers.classifier import Classifier
from genclass.core.arithmetic import normalised
from genclass.core.bayes.earlier import Earlier
from genclass.core.checks import check_prob
from genclass.core.errors import type_name, warn
from genclass.core.rows import Array
from genclass.core.shares import likeliest_shares
from genclass.core.typicality.calibration import FITS_NO_CLASS
from genclass.evaluation.specimens import Specimens
from genclass.findings.casework import fit_in_class
from genclass.findings.share_estimates import share_intervals
from genclass.findings.wrappers import specimens
from genclass.imported.pymc_classifier import PyMCClassifier
from genclass.tables.labels import by_label, in_level_order
from genclass.tables.schema import Table


def class_shares(
    model: Any, X: Table, prob: float = 0.9, *, groups: Any = None, by: Any = None
) -> pd.DataFrame:
    """The shares of the classes in the population that the unlabelled rows X are a sample of.

    Counting predictions is biased wherever classes overlap. These shares maximise the likelihood,
    and their intervals allow both for the batch's size and for that of the training table. They
    assume that only the shares have changed since training, so there is a warning if many rows fit
    no class. They need calibrated probabilities: with few training rows, use a Bayesian form.
    `groups` and `by` are as in `assign`.

    Returns
    -------
    pandas.DataFrame
        By label: the `share`, between `lower` and `upper` with probability `prob`.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> model = gc.LDA(formula="Species ~ .").fit(iris)
    >>> gc.class_shares(model, iris.iloc[55:105]).round(2)
                share  lower  upper
    label
    setosa       0.00   0.00   0.05
    versicolor   0.88   0.78   0.95
    virginica    0.12   0.05   0.22
    """
    check_prob(prob)
    cases = specimens(model, X, groups, by)
    model = cases.model
    seen, likelihood = _likelihood(cases)
    count = _rows_learnt_from(model) / getattr(model, "design_effect_", 1)
    table = np.zeros((len(seen), 3))
    table[seen] = np.transpose(share_intervals(likelihood, count[seen], prob))
    if not isinstance(model, PyMCClassifier):
        _warn_of_strangers(cases, np.flatnonzero(seen)[likelihood.argmax(axis=1)], count.sum())
    frame = pd.DataFrame(table, pd.Index(model.classes_, name="label"), ["share", "lower", "upper"])
    return in_level_order(frame, model.level_order_)


def estimate_class_prior(model: Any, X: Table) -> pd.Series:
    """The class shares π in unlabelled rows: those that maximise Σ_i log Σ_k π_k f_k(x_i).

    This is the `share` of `class_shares`, for any classifier that has `class_prior_`. The result,
    indexed by label, serves as `class_prior=` in any prediction.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> model = gc.LDA(formula="Species ~ .").fit(iris)
    >>> gc.estimate_class_prior(model, iris.head(60)).round(2).to_dict()
    {'setosa': 0.83, 'versicolor': 0.17, 'virginica': 0.0}
    """
    seen, likelihood = _likelihood(Specimens(model, X))
    shares = np.zeros(len(seen))
    shares[seen] = likeliest_shares(likelihood)
    return pd.Series(shares, pd.Index(model.classes_, name="label"), name="class_prior")


def _rows_learnt_from(model: Any) -> Array:
    """By class, with those of an earlier study. Known densities are worth endless rows."""
    count = getattr(model, "class_count_", np.full(len(model.classes_), np.inf))
    if isinstance(prior := getattr(model, "prior", None), Earlier):
        return count + prior.mean_strength.reshape(len(count), -1).mean(axis=1)
    return count


def _likelihood(cases: Specimens) -> tuple[Array, Array]:
    """Which classes the model has learnt, and each row's likelihood under those, up to a factor."""
    if isinstance(model := cases.model, Classifier):
        check_is_fitted(model)
        seen = _rows_learnt_from(model) > 0
        even = by_label(model.classes_, normalised(seen))
        return seen, np.exp(cases.log_proba(even))[:, seen]
    proba = model.predict_proba(cases.X)
    if not hasattr(model, "class_prior_"):
        raise TypeError(
            f"{type_name(model)} has no class_prior_, the shares that its probabilities "
            "assume. Give a generative model such as LDA."
        )
    seen = model.class_prior_ > 0
    return seen, proba[:, seen] / model.class_prior_[seen]


def _warn_of_strangers(cases: Specimens, codes: Array, n_training: float) -> None:
    strange = fit_in_class(cases, codes)["fits_no_class"]
    # Among members, the rate is known only as well as the training rows could calibrate it.
    size = min(n_training, 300)
    by_chance = stats.betabinom(len(strange), 1 + FITS_NO_CLASS * size, size)
    if by_chance.sf(strange.sum() - 1) < 0.01:
        warn(
            f"{strange.sum():,} of {len(strange):,} rows fit no class, where about "
            f"{FITS_NO_CLASS:.0%} of members would. The batch may hold a class that the model has "
            "not seen, or be measured differently, and then these shares are wrong. gc.assign "
            "shows those rows."
        )
