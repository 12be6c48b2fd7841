"""Predictive checks of what a model assumes: a statistic of the data against its replicates."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from genclass.classifiers.base import GenerativeClassifier
from genclass.classifiers.bayesian import BayesianClassifier
from genclass.core import misfit
from genclass.core.rows import Array, Rows

LEVEL = 0.01
REPLICATES = 299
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


@dataclass(frozen=True, eq=False)
class Assumption:
    """`failure` is filled with the misfit's {size}, {label} and columns {0} and {1}."""

    name: str
    columns: Array  # among those in use
    statistic: Callable[[misfit.Classes], misfit.Misfit]
    success: str
    failure: str


def assumption_checks(
    model: GenerativeClassifier, rows: Rows, rng: np.random.Generator
) -> list[Check]:
    """`rows` are on the columns in use."""
    rows = sampled_rows(rows[rows.class_count[rows.codes] >= LEAST_ROWS], rng)
    codes = np.unique(rows.codes)
    members = [np.flatnonzero(rows.codes == code) for code in codes]
    # A covariance must be well determined for its whitened residuals to say anything.
    most = int(np.clip((len(rows) - len(codes)) // 3, 2, MOST_FEATURES))
    assumptions = list(_assumptions(model, lambda columns: _at_most(columns, most, rng)))
    if len(codes) < 2:
        verdict = f"Not checked: that needs two classes with {LEAST_ROWS} rows each."
        return [Check(assumption.name, None, verdict) for assumption in assumptions]

    def misfits(X: Array) -> list[misfit.Misfit]:
        return [a.statistic([X[np.ix_(m, a.columns)] for m in members]) for a in assumptions]

    missing, replicate = np.isnan(rows.X), _replicator(model, rows, rng)
    replicated = [misfits(np.where(missing, np.nan, replicate())) for _ in range(REPLICATES)]
    features, labels = np.array(model.features_)[model.columns_.kept], model.classes_.tolist()
    checks = []
    for assumption, found, *others in zip(assumptions, misfits(rows.X), *replicated, strict=True):
        p_value = misfit.p_value(found.statistic, (other.statistic for other in others))
        verdict = (assumption.success if p_value > LEVEL else assumption.failure).format(
            *map(repr, features[assumption.columns[list(found.columns)]].tolist()),
            size=found.size,
            label=repr(labels[codes[found.code]]),
        )
        checks.append(Check(assumption.name, p_value > LEVEL, verdict, found.statistic, p_value))
    return checks


def sampled_rows(rows: Rows, rng: np.random.Generator) -> Rows:
    """About `MOST_ROWS` at most. Large classes give up theirs first."""
    if len(rows) <= MOST_ROWS:
        return rows
    counts = rows.class_count
    sizes = np.arange(LEAST_ROWS, MOST_ROWS)
    most = LEAST_ROWS + np.count_nonzero(np.minimum.outer(sizes, counts).sum(axis=1) < MOST_ROWS)
    members = (np.flatnonzero(rows.codes == code) for code in range(rows.n_classes))
    return rows[np.concatenate([_at_most(own, int(most), rng) for own in members])]


def _assumptions(
    model: GenerativeClassifier, limited: Callable[[Array], Array]
) -> Iterator[Assumption]:
    twin = "Bayesian" * isinstance(model, BayesianClassifier)
    form = model.fit_.form
    kinds, layout, pooled, is_student = (
        np.array(form.kinds),
        form.shape,
        form.pooled,
        "student" in form.kinds,
    )

    if len(normal := limited(form.columns("normal", "student", "other"))):
        robust = f"{twin}StudentDA" + ("" if pooled else "(pooled=False)")
        yield Assumption(
            "tails",
            normal,
            misfit.tails,
            "The tails are no heavier than the model expects.",
            "The tails are too heavy, or there are outliers: the kurtosis is {size:.2f} times a "
            "normal's. " + ("Try a smaller dof." if is_student else f"Try {robust}."),
        )
        yield Assumption(
            "shape",
            normal,
            misfit.shape,
            "No feature is more skewed or flat-topped than the model expects.",
            "In class {label}, {0} is skewed, has several modes or takes few values. Transform "
            f"it, or try {twin}KernelNB, or the 'kernel' density in {twin}MixedNB.",
        )
    if pooled:
        separate = (
            f"{twin}QDA or {twin}RDA" if layout == "full" else f"{twin}GaussianNB or {twin}RDA"
        )
        yield Assumption(
            "equal covariances",
            normal,
            misfit.unequal_covariances,
            "The classes may well share one covariance.",
            "The classes differ in covariance, class {label} most of all. Try "
            + (f"{twin}StudentDA(pooled=False)." if is_student else f"{separate}."),
        )
    if layout == "isotropic" and len(normal) > 1:
        yield Assumption(
            "equal variances",
            normal,
            misfit.unequal_variances,
            "The features may well share one variance.",
            f"Within the classes, {{0}} spreads {{size:.3g}} times as widely as {{1}}. Try "
            f"{twin}DiagonalLDA.",
        )
    if layout != "full" and len(columns := limited(np.arange(len(kinds)))) > 1:
        joint = f"{twin}LDA" if pooled else f"{twin}QDA"
        coded = ", with a formula to code the factors" * ("categorical" in kinds)
        yield Assumption(
            "independence",
            columns,
            misfit.dependence(kinds[columns] == "categorical"),
            "The features may well be independent within the classes.",
            "The features are correlated within the classes, so their evidence is counted more "
            "than once: in class {label}, {0} and {1} have rank correlation {size:.2f}. Try "
            f"{joint} or {twin}RDA{coded}.",
        )
    if len(counts := limited(np.flatnonzero(kinds == "poisson"))):
        yield Assumption(
            "dispersion",
            counts,
            misfit.overdispersion,
            "The counts vary no more than Poisson counts do.",
            "In class {label}, the variance of {0} is {size:.1f} times its mean, too much for a "
            f"Poisson count. Give it the 'kernel' or 'normal' density in {twin}MixedNB.",
        )


def _replicator(
    model: GenerativeClassifier, rows: Rows, rng: np.random.Generator
) -> Callable[[], Array]:
    """Makes a data set with these labels, under one value of the parameters."""
    if isinstance(model, BayesianClassifier) and model.fit_.has_draws:
        sampled = model.sampled()
        return lambda: sampled.replicate(
            rows.codes, np.full(len(rows), rng.integers(sampled.n_draws)), rng
        )
    densities = model.fit_.estimate  # the statistics do not depend on which value

    def replicate() -> Array:
        X = np.empty(rows.X.shape)
        for code, count in zip(*np.unique(rows.codes, return_counts=True), strict=True):
            X[rows.codes == code] = densities.sample(code, count, rng)
        return X

    return replicate


def _at_most(items: Array, count: int, rng: np.random.Generator) -> Array:
    return items if len(items) <= count else np.sort(rng.choice(items, count, replace=False))
