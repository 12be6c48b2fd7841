"""Canonical discriminant analysis: the tables that SPSS and SAS print for LDA."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from genclass.classifiers.discriminants import FisherDiscriminants
from genclass.core.arithmetic import normalised
from genclass.core.checks import check_type
from genclass.core.columns import Columns, dependent_columns
from genclass.core.elliptical import Normal
from genclass.core.errors import NotEstimableError, listed, warn
from genclass.core.lazy import worked_out
from genclass.core.matrices import Dense, squared_norm, units_of
from genclass.core.moments import Moments
from genclass.core.plug_in.fisher import Fisher
from genclass.core.rows import Array, positions_in
from genclass.core.values import frozen
from genclass.stepwise.estimator import Stepwise
from genclass.tables.labels import in_level_order, require_counts

_LOOK: dict[str, Any] = {"float_format": "{:.4g}".format, "max_rows": 16, "max_cols": 10}


@frozen
class CanonicalAnalysis:
    """What `canonical_analysis` returns. It prints as its tables, which are unrounded frames.

    Attributes
    ----------
    functions
        For each discriminant: its `eigenvalue` of W⁻¹B, its `proportion` of their sum, and its
        `canonical_correlation`. `wilks_lambda` is of it and all later ones, with Bartlett's
        `chi_square` and Rao's `F`, from which `p_value` comes.
    tests
        The four MANOVA tests of equal class means, as in R's `summary.manova`.
    features
        Each feature's own `wilks_lambda`, `F` and `p_value`, and the `F_to_remove` and
        `p_to_remove` of what it adds to all the others.
    coefficients, standardised_coefficients
        The discriminants per unit of each feature, and per standard deviation within the classes.
    structure
        Each feature's correlation with each discriminant, within the classes.
    centroids
        The class means on the discriminants.
    constants
        A row's score is its values times the `coefficients`, plus this.
    distances
        For each pair of classes, the squared Mahalanobis distance of their means, with Hotelling's
        test that it is zero.
    box_m
        Box's test of equal covariances, with his F. It is missing if a class has no more rows than
        there are features, and after a fit in batches or to over a million cells.
    """

    functions: pd.DataFrame
    tests: pd.DataFrame
    features: pd.DataFrame
    coefficients: pd.DataFrame
    standardised_coefficients: pd.DataFrame
    structure: pd.DataFrame
    centroids: pd.DataFrame
    constants: pd.DataFrame
    distances: pd.DataFrame
    box_m: pd.DataFrame

    @property
    def eigenvalues(self) -> pd.Series:
        return self.functions["eigenvalue"]

    @property
    def canonical_correlation(self) -> pd.Series:
        return self.functions["canonical_correlation"]

    @property
    def wilks_lambda(self) -> pd.Series:
        return self.functions["wilks_lambda"]

    def __repr__(self) -> str:
        return "\n\n".join(
            f"{name}\n{table.to_string(**_LOOK)}" for name, table in vars(self).items()
        )

    def _repr_html_(self) -> str:
        return "".join(
            f"<p><b>{name}</b></p>{table.to_html(**_LOOK)}" for name, table in vars(self).items()
        )


def canonical_analysis(model: Any) -> CanonicalAnalysis:
    """Eigenvalues, canonical correlations, Wilks's lambda, coefficients and the structure matrix.

    These are the classical statistics of the training rows, so a prior, shrinkage or `class_prior`
    does not change them. Their tests assume normal classes with one covariance. Where cells are
    missing they rest on the complete rows, with a warning.

    Parameters
    ----------
    model : fitted LDA or BayesianLDA, or a Stepwise of one

    Examples
    --------
    >>> import genclass as gc
    >>> model = gc.LDA(formula="Species ~ .").fit(gc.datasets.iris())
    >>> gc.canonical_analysis(model).canonical_correlation.round(4).tolist()
    [0.9848, 0.4712]
    """
    if isinstance(model, Stepwise):
        if not model.get_support().any():
            raise ValueError("This Stepwise selected no feature, so it has no discriminants.")
        warn("The features were selected on these rows, so the p-values are too small.")
        model = model.model_
    check_type(model, FisherDiscriminants, "Give a fitted LDA or BayesianLDA")
    model._require_fitted()
    require_counts(model.weighting_)
    present = model.class_count_ > 0
    if present.sum() < 2:
        raise NotEstimableError("A canonical analysis needs rows of at least two classes.")
    moments, names = _sample_moments(model)
    names, means, within = _scatter(model, moments, names)
    count = (model.class_count_ if moments is None else moments.count)[present]
    means = means[present]
    K, d = means.shape
    dof = count.sum() - K

    covariance = Dense(within / dof)
    fisher = Fisher.of(Normal(means, (covariance,)), normalised(count))
    centroids = fisher.scores(means)
    sd = np.sqrt(covariance.diagonal)[:, None]
    eigenvalues = count @ centroids**2 / dof
    axes = [f"LD{j + 1}" for j in range(len(eigenvalues))]
    between = np.sqrt(count / dof)[:, None] * (means - fisher.centre) / sd.T
    analysis = CanonicalAnalysis(
        _functions(eigenvalues, d, K - 1, dof).set_axis(axes),
        _tests(eigenvalues, d, K - 1, dof),
        _features(within / units_of(within), between, dof).set_axis(names),
        pd.DataFrame(fisher.scalings, names, axes),
        pd.DataFrame(fisher.scalings * sd, names, axes),
        pd.DataFrame(fisher.loadings / sd, names, axes),
        in_level_order(pd.DataFrame(centroids, model.classes_[present], axes), model.level_order_),
        pd.DataFrame([-fisher.centre @ fisher.scalings], ["constant"], axes),
        _distances(centroids, count, model.classes_[present], d),
        _box_m(model),
    )
    for table in vars(analysis).values() if moments is None else ():
        table.loc[:, table.columns.intersection(["p_value", "p_to_remove"])] = np.nan
    return analysis


def _sample_moments(model: Any) -> tuple[Moments | None, Array]:
    """Those of the complete rows, if the fit has kept any, and the names of their columns."""
    if model.fit_.moments is not None:
        return model.fit_.moments, np.array(model.features_, object)
    moments = getattr(model, "complete_moments_", None)
    if moments is None:
        warn(
            "This fit holds too few complete rows for a test. The tables rest on its estimates, "
            "and have no p-values. Leave out the features with the most missing cells."
        )
    elif moments.n_rows < model.class_count_.sum() - 1e-6:
        warn(f"The tables and their tests rest on the {moments.n_rows:,.0f} complete rows.")
    if model.fit_.warp is not None:
        warn("The tables are of the warped features, so the tests are approximate.")
    return moments, np.array(model.terms, object)


def _scatter(model: Any, moments: Moments | None, names: Array) -> tuple[Array, Array, Array]:
    """The features in use, their class means and their scatter within the classes."""
    fit = model.fit_.inner
    count = model.class_count_
    dof = count.sum() - np.count_nonzero(count)
    d = len(fit.columns.kept)
    if dof < d:
        raise NotEstimableError(
            f"A canonical analysis of {d:,} features needs at least {d + len(count):,} rows, and "
            f"there are {count.sum():,g}. Fit to fewer features; Stepwise can select some."
        )
    if moments is None:
        means, within = fit.normal.means, fit.normal.matrices[0] * dof
    else:
        kept = Columns.independent(moments).kept
        names, means, within = names[kept], moments.mean[:, kept], moments.within.select(kept)
    if len(flat := dependent_columns(within)):
        raise NotEstimableError(
            f"Within each class, {listed(names[flat])} is constant or determined by "
            "other features, so a discriminant is infinite. Leave it out."
        )
    return names, means, within.dense()


def _distances(centroids: Array, count: Array, labels: Array, d: int) -> pd.DataFrame:
    a, b = np.triu_indices(len(count), 1)
    squared = squared_norm(centroids[a] - centroids[b])
    dof = count.sum() - len(count)
    F = squared / (1 / count[a] + 1 / count[b]) * (dof - d + 1) / (dof * d)
    index = pd.MultiIndex.from_arrays([labels[a], labels[b]])
    return pd.DataFrame({"squared_distance": squared} | _f_test(F, d, dof - d + 1), index)


def _box_m(model: Any) -> pd.DataFrame:
    count, found = getattr(model, "box_m_", (0, None))
    found = worked_out(found)
    if found is None or count != model.class_count_.sum():  # batches have been added
        found = np.full(4, np.nan)
    statistic, *test = found
    return pd.DataFrame({"statistic": statistic} | _f_test(*test), ["Box's M"])


def _functions(eigenvalues: Array, d: int, q: int, dof: float) -> pd.DataFrame:
    """q is K − 1. Taking out a discriminant lowers both d and q by one."""
    j = positions_in(eigenvalues)
    log_wilks = -np.log1p(eigenvalues)[::-1].cumsum()[::-1]
    rows = dof + q - (d + q + 1) / 2
    df1 = (d - j) * (q - j)
    squares = (d - j) ** 2 + (q - j) ** 2 - 5
    power = np.sqrt(np.where(squares > 0, (df1**2 - 4) / np.maximum(squares, 1), 1))
    df2 = rows * power - df1 / 2 + 1
    F = np.expm1(-log_wilks / power) * df2 / df1
    return pd.DataFrame(
        {
            "eigenvalue": eigenvalues,
            "proportion": eigenvalues / (eigenvalues.sum() or 1),
            "canonical_correlation": np.sqrt(eigenvalues / (1 + eigenvalues)),
            "wilks_lambda": np.exp(log_wilks),
            "chi_square": -rows * log_wilks,
        }
        | _f_test(F, df1, df2)
    )


def _tests(eigenvalues: Array, d: int, q: int, dof: float) -> pd.DataFrame:
    least, most, spare = min(d, q), max(d, q), dof - d
    pillai, trace, roy = (eigenvalues / (1 + eigenvalues)).sum(), eigenvalues.sum(), eigenvalues[0]
    # Each statistic, its F as a multiple of df2 / df1, and the two degrees of freedom.
    others = {
        "Pillai": (pillai, pillai / (least - pillai), d * q, least * (spare + least)),
        "Hotelling-Lawley": (trace, trace / least, d * q, least * (spare - 1) + 2),
        "Roy": (roy, roy, most, dof - most + q),
    }
    wilks = _functions(eigenvalues, d, q, dof).loc[0, ["wilks_lambda", "F", "df1", "df2"]]
    rows = [(value, odds * b / a, a, b) for value, odds, a, b in others.values()]
    statistic, *test = np.transpose([wilks, *rows])
    return pd.DataFrame({"statistic": statistic} | _f_test(*test), ["Wilks", *others])


def _features(within: Array, between: Array, dof: float) -> pd.DataFrame:
    """From W and the rows of B = betweenᵀ between, in units in which W is a correlation matrix."""
    q = len(between) - 1
    left = dof - len(within) + 1
    alone = np.square(between).sum(axis=0)
    total = within + between.T @ between
    added = np.linalg.inv(within).diagonal() / np.linalg.inv(total).diagonal() - 1
    return pd.DataFrame(
        {
            "wilks_lambda": 1 / (1 + alone),
            "F": alone * dof / q,
            "p_value": stats.f.sf(alone * dof / q, q, dof),
            "F_to_remove": added * left / q,
            "p_to_remove": stats.f.sf(added * left / q, q, left),
        }
    )


def _f_test(F: Any, df1: Any, df2: Any) -> dict[str, Any]:
    return {"F": F, "df1": df1, "df2": df2, "p_value": stats.f.sf(F, df1, df2)}
