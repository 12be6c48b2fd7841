"""Predictive checks of what a model assumes: a statistic of the data against its replicates."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd

from genclass.classifiers.base import GenerativeClassifier
from genclass.core.rows import Array, Rows, positions_in
from genclass.core.values import frozen
from genclass.diagnosis import misfit
from genclass.diagnosis.remedies import Remedy, Trial
from genclass.held_out.content import row_keys, subsample
from genclass.models.fit import Fit

LEVEL = 0.01
LEAST_NATS = 0.03  # what two features with a correlation of 0.25 cost a row's density
REPLICATES = 99
MOST_ROWS, MOST_FEATURES = 2000, 40
LEAST_ROWS = 3  # of a class, for it to be looked at


@dataclass(frozen=True)
class Check:
    """One line of a diagnosis. `ok` is None if the check could not be made."""

    check: str
    ok: bool | None
    verdict: str
    statistic: float = np.nan
    p_value: float = np.nan


@frozen
class Assumption:
    """`failure` is filled with the misfit's {size}, {label} and columns {0} and {1}."""

    name: str
    columns: Array  # among those in use
    statistic: Callable[[misfit.Classes], misfit.Misfit]
    least_effect: float  # that matters, beyond what chance gives
    success: str
    failure: str
    remedies: Sequence[Remedy]


def assumption_checks(trial: Trial, rng: np.random.Generator) -> list[Check]:
    model = trial.model
    rows = trial.rows[trial.sample]
    if rows.groups is not None:  # the replicates have independent rows, so take one of each cell
        rows = rows[np.sort(np.unique(rows.groups * rows.n_classes + rows.codes, True)[1])]
    fit = model.fit_.inner
    rows = replace(rows, X=model.fit_.seen(rows.X))[rows.class_count[rows.codes] >= LEAST_ROWS]
    codes = np.unique(rows.codes)
    order = np.argsort(rows.codes, kind="stable")
    ends = np.cumsum(np.bincount(rows.codes)[codes])[:-1]
    # A covariance must be well determined for its whitened residuals to say anything.
    most = int(np.clip((len(rows) - len(codes)) // 3, 2, MOST_FEATURES))
    features = np.array(model.terms)
    assumptions = list(_assumptions(model, rows, features, lambda c: _at_most(c, most, rng)))
    if len(codes) < 2:
        verdict = f"Not checked: that needs two classes with {LEAST_ROWS} rows each."
        return [Check(assumption.name, None, verdict) for assumption in assumptions]

    def measure(assumption: Assumption, X: Array) -> misfit.Misfit:
        return assumption.statistic(np.split(X[np.ix_(order, assumption.columns)], ends))

    missing = np.isnan(rows.X)
    replicate = _replicator(fit, rows, rng)
    replicated = cache(lambda _: np.where(missing, np.nan, replicate()))
    checks = []
    for assumption in assumptions:
        found = measure(assumption, rows.X)
        replicates = (measure(assumption, replicated(i)) for i in range(REPLICATES))
        p_value, others = misfit.sequential_test(found, replicates)
        matters = (
            found.effect - np.median([other.effect for other in others]) > assumption.least_effect
        )
        ok = p_value > LEVEL or not matters
        verdict = assumption.success
        if not ok:
            names = map(repr, features[assumption.columns[list(found.columns)]].tolist())
            label = repr(model.labels[codes[found.code]])
            verdict = assumption.failure.format(*names, size=found.size, label=label)
            verdict += " " + trial.advice(assumption.remedies)
        elif p_value <= LEVEL:
            verdict = "The data depart from this assumption, but by too little to matter."
        checks.append(Check(assumption.name, ok, verdict, found.statistic, p_value))
    return checks


def sampled_rows(rows: Rows) -> Array:
    """The positions of about `MOST_ROWS` at most, in the order of their content. Large classes give
    up theirs first.
    """
    sizes = np.arange(LEAST_ROWS, MOST_ROWS)
    fitting = np.minimum.outer(sizes, rows.class_count).sum(axis=1) < MOST_ROWS
    picked = subsample(rows, LEAST_ROWS + int(fitting.sum()))[0]
    return picked[row_keys(rows[picked]).argsort()]


def _assumptions(
    model: GenerativeClassifier, rows: Rows, features: Array, limited: Callable[[Array], Array]
) -> Iterator[Assumption]:
    form = model.fit_.form
    kinds = np.array(form.kinds)
    is_full = form.shape == "full"
    separate = {} if form.pooled else {"pooled": False}
    warp = Remedy(None, {"warp": "auto"})
    smooth = limited(np.flatnonzero(~np.isin(kinds, ["kernel", "categorical", "poisson"])))
    # No transform makes a dummy normal, and a linear or quadratic rule does not need it to be.
    is_measured = pd.DataFrame(rows.X[:, smooth]).nunique() > 2

    if len(measured := smooth[is_measured]):
        yield Assumption(
            "tails",
            measured,
            misfit.tails,
            np.log(1.2),
            "The tails are no heavier than the model expects.",
            "The tails are too heavy, or there are outliers: the kurtosis is {size:.2f} times a "
            "normal's.",
            [warp, Remedy("student-da", separate)],
        )
        yield Assumption(
            "shape",
            measured,
            misfit.shape,
            0.1,
            "No feature is more skewed or flat-topped than the model expects.",
            "In class {label}, {0} is skewed, has several modes or takes few values.",
            [warp, Remedy("mixture-da", separate), Remedy("kernel-nb")],
        )
    if form.pooled and len(smooth):
        own = Remedy(None, {"pooled": False})
        yield Assumption(
            "equal covariances",
            smooth,
            misfit.unequal_covariances,
            LEAST_NATS,
            "The classes may well share one covariance.",
            "The classes differ in covariance, class {label} most of all.",
            [own, warp, Remedy("qda" if is_full else "gaussian-nb"), Remedy("rda")],
        )
    if form.shape == "isotropic" and len(smooth) > 1:
        yield Assumption(
            "equal variances",
            smooth,
            misfit.unequal_variances,
            np.log(1.25),
            "The features may well share one variance.",
            "Within the classes, {0} spreads {size:.3g} times as widely as {1}.",
            [Remedy("diagonal-lda"), Remedy("lda")],
        )
    if not is_full and len(columns := limited(positions_in(kinds))) > 1:
        yield Assumption(
            "independence",
            columns,
            misfit.dependence(kinds[columns] == "categorical"),
            LEAST_NATS,
            "The features may well be independent within the classes.",
            "The features are correlated within the classes, so their evidence is counted more "
            "than once: in class {label}, {0} and {1} have rank correlation {size:.2f}.",
            [Remedy("lda"), Remedy("qda"), Remedy("rda")],
        )
    if len(counts := limited(form.columns("poisson"))):
        stated = model.get_params(deep=False).get("densities")
        others = {} if isinstance(stated, str) else getattr(model, "kinds_", {})
        others = {name: kind for name, kind in others.items() if kind != "normal"}
        yield Assumption(
            "dispersion",
            counts,
            misfit.overdispersion,
            0.3,
            "The counts vary no more than Poisson counts do.",
            "In class {label}, the variance of {0} is {size:.1f} times its mean, too much for a "
            "Poisson count.",
            [
                Remedy(
                    None, {"densities": others | dict.fromkeys(features[counts].tolist(), "normal")}
                )
            ],
        )


def _replicator(fit: Fit, rows: Rows, rng: np.random.Generator) -> Callable[[], Array]:
    """Makes a data set with these labels, under one value of the parameters."""
    if fit.posterior and fit.has_draws:
        sampled = fit.posterior.sampled(REPLICATES, rng)
        return lambda: sampled.replicate(
            rows.codes, np.full(len(rows), rng.integers(sampled.n_draws)), rng
        )
    densities = fit.estimate  # the statistics do not depend on which value

    places = rows.codes.argsort(kind="stable").argsort()
    return lambda: densities.sample_each(np.bincount(rows.codes), rng)[places]


def _at_most(items: Array, count: int, rng: np.random.Generator) -> Array:
    return items if len(items) <= count else np.sort(rng.choice(items, count, replace=False))
