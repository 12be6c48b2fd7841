"""What a fitted classifier has learnt, in the order in which MASS prints it."""

from collections.abc import Iterator, Sequence
from dataclasses import fields, is_dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from genclass.classifiers.base import GenerativeClassifier
from genclass.classifiers.bayesian import BayesianClassifier
from genclass.classifiers.discriminants import FisherDiscriminants
from genclass.classifiers.display import Summary
from genclass.classifiers.naive import NaiveBayes
from genclass.classifiers.parameters import NormalParameters, StudentParameters
from genclass.core.bayes.marginals import (
    level_quantiles,
    normal_quantiles,
    rate_quantiles,
    share_quantiles,
)
from genclass.core.elliptical import Normal
from genclass.core.errors import listed
from genclass.core.rows import Array

type Tables = Iterator[tuple[str, pd.DataFrame]]

_BOUNDS = {"5%": 0.05, "95%": 0.95}
_LEVELS = np.array(list(_BOUNDS.values()))


def summarise(model: GenerativeClassifier) -> Summary:
    """Counts, p(y) and the densities' parameters; for a Bayesian model, intervals and prior."""
    size = [_counted(len(model.classes_), "classes"), _counted(len(model.features_), "feature")]
    if hasattr(model, "class_count_"):
        size.insert(0, _counted(model.class_count_.sum(), "row"))
    tables = dict([("Classes", _classes(model)), *_estimates(model), *_fisher(model)])
    if isinstance(model, BayesianClassifier):
        tables |= _intervals(model)
    return Summary(f"{type(model).__name__}: {', '.join(size)}", dict(_facts(model)), tables)


def _facts(model: Any) -> Iterator[tuple[str, str]]:
    is_bayesian = isinstance(model, BayesianClassifier)
    if model.formula is not None:
        yield "Formula", model.formula
    yield "p(y)", _source_of_class_prior(model)
    if not model.columns_.keeps_all:
        yield "Ignored", listed(model.features_[j] for j in model.columns_.ignored)
    for name in ("pooling", "shrinkage", "dof"):
        if hasattr(model, f"{name}_"):
            source = "given" if isinstance(getattr(model, name, None), Real) else "from the data"
            yield name, f"{getattr(model, f'{name}_'):.4g} ({source})"
        elif getattr(model, name, None) is not None:
            yield name, str(getattr(model, name))
    if is_bayesian:
        priors = model.prior_ if isinstance(model.prior_, dict) else {"": model.prior_}
        for kind, prior in priors.items():
            yield f"Prior{f' ({kind})' * bool(kind)}", _described(prior)
        yield "Posterior", "exact" if model.inference_ == "exact" else _sampling(model.convergence_)


def _source_of_class_prior(model: GenerativeClassifier) -> str:
    if isinstance(model.class_prior, str) or (
        model.class_prior is None and not hasattr(model, "class_count_")
    ):
        return "equal for all classes"
    if model.class_prior is not None:
        return "given"
    frequencies = model.class_count_ / model.class_count_.sum()
    # The twin from `plug_in()` is no Bayesian model, but keeps that one's p(y).
    if isinstance(model, BayesianClassifier) or not np.allclose(model.class_prior_, frequencies):
        return "the mean of its Dirichlet posterior"
    return "the class frequencies"


def _described(prior: Any) -> str:
    """Its name and its single numbers; the arrays are left to `prior_`."""
    if not is_dataclass(prior):
        return getattr(prior, "__name__", str(prior))
    values = {field.name: getattr(prior, field.name) for field in fields(prior)}
    parts = (
        f"{name}={float(value):.4g}" if _is_number(value) else f"{name}=…"
        for name, value in values.items()
        if value is not None
    )
    return f"{type(prior).__name__}({', '.join(parts)})"


def _sampling(convergence: Any) -> str:
    chains, draws = convergence.stats["diverging"].shape
    run = (
        f"NUTS, {chains} × {draws:,} draws; R-hat {convergence.r_hat:.3f}, lowest effective sample "
        f"size {convergence.ess:,.0f}, {_counted(convergence.divergences, 'divergence')}."
    )
    return " ".join([run, *convergence.problems])


def _classes(model: GenerativeClassifier) -> pd.DataFrame:
    columns = {"rows": model.class_count_} if hasattr(model, "class_count_") else {}
    columns["p(y)"] = model.class_prior_
    if (concentration := getattr(model, "concentration_", None)) is not None:
        columns |= zip(_BOUNDS, share_quantiles(concentration, _LEVELS), strict=True)
    return pd.DataFrame(columns, model.classes_)


def _estimates(model: Any) -> Tables:
    def table(values: Array) -> pd.DataFrame:
        return pd.DataFrame(values, model.classes_, model.features_).dropna(axis=1, how="all")

    if isinstance(model, NormalParameters):
        normal = model.normal()
        variances = np.array([matrix.diagonal for matrix in normal.matrices])
        yield "Class means", table(model.means_)
        name = "Squared scales" if isinstance(model, StudentParameters) else "Variances"
        yield name, _spreads(model, variances, model.columns_.kept)
    elif isinstance(model, NaiveBayes):
        if len(columns := model._columns_of("normal")):
            yield "Class means", table(model.means_)
            yield "Variances", _spreads(model, model.variances_[:, columns], columns)
        if len(columns := model._columns_of("kernel")) and hasattr(model, "moments_"):
            moments = model.moments_.select(columns)
            means = np.where(moments.cells > 0, moments.mean, np.nan)
            names = [model.features_[j] for j in columns]
            yield "Sample means", pd.DataFrame(means, model.classes_, names)
            yield "Sample variances", _spreads(model, _sample_variances(model, columns), columns)
        for name in ("rates", "bandwidths", "roughness"):
            if (
                hasattr(model, f"{name}_")
                and not (values := table(getattr(model, f"{name}_"))).empty
            ):
                yield name.capitalize(), values
        if levels := model.level_probabilities_:
            yield "Level probabilities", pd.concat(levels, axis=1).T
    elif isinstance(known := model.densities_, Normal):
        variances = np.array([matrix.diagonal for matrix in known.matrices])
        yield "Class means", table(known.means)
        yield "Variances", table(np.broadcast_to(variances, known.means.shape))


def _spreads(model: Any, variances: Array, columns: Array) -> pd.DataFrame:
    """A row for each class and a pooled one. If the model pools, those of the classes are their
    sample variances, by which to judge that.
    """
    names = [model.features_[j] for j in columns]
    if len(variances) > 1:
        weights = np.maximum(model.class_count_ - getattr(model, "ddof", 1), 1e-9)
        known = ~np.isnan(variances)
        totals = weights @ known
        pooled = weights @ np.where(known, variances, 0) / np.where(totals > 0, totals, np.nan)
    elif hasattr(model, "moments_"):
        variances, pooled = _sample_variances(model, columns), variances[0]
    else:
        return pd.DataFrame(variances, ["(pooled)"], names)
    return pd.DataFrame([*variances, pooled], [*model.classes_, "(pooled)"], names)


def _sample_variances(model: Any, columns: Array) -> Array:
    moments = model.moments_.select(columns)
    dof = moments.cells - getattr(model, "ddof", 1)
    return moments.squares / np.where(dof > 0, dof, np.nan)


def _fisher(model: GenerativeClassifier) -> Tables:
    if isinstance(model, FisherDiscriminants):
        names = model.get_feature_names_out()
        shares = model.explained_variance_ratio_
        yield (
            "Coefficients of linear discriminants",
            pd.DataFrame(model.scalings_, model.features_, names),
        )
        yield "Proportion of trace", pd.DataFrame([shares], [""], names)


def _intervals(model: BayesianClassifier) -> Tables:
    if isinstance(model, NaiveBayes):
        parts = {
            kind: (part, model._columns_of(kind)) for kind, part in model.posterior_.parts.items()
        }
    else:
        parts = {"normal": (model.posterior_, model.columns_.kept)}
    parts.pop("kernel", None)  # its parameters mean little one by one
    labels = model.classes_.tolist()
    for kind, (part, columns) in parts.items():
        names = [model.features_[j] for j in columns]
        if kind == "categorical":
            tables = {
                name: _bounds(quantiles, labels, model.schema_.levels[name])
                for name, quantiles in zip(names, level_quantiles(part, _LEVELS), strict=True)
            }
            yield "Level probabilities: 90% intervals", pd.concat(tables)
        elif kind == "poisson":
            yield "Rates: 90% intervals", _bounds(rate_quantiles(part, _LEVELS), labels, names)
        else:
            means, variances = normal_quantiles(part, _LEVELS)
            groups = labels if variances.shape[1] > 1 else ["(pooled)"]
            spread = "Squared scales" if isinstance(model, StudentParameters) else "Variances"
            yield "Class means: 90% intervals", _bounds(means, labels, names)
            yield f"{spread}: 90% intervals", _bounds(variances, groups, names)


def _bounds(quantiles: Array, groups: Sequence[Any], index: Any) -> pd.DataFrame:
    """From (2, groups, index), a row for each of `index` and two columns for each group."""
    columns = pd.MultiIndex.from_product([groups, _BOUNDS])
    return pd.DataFrame(quantiles.T.reshape(len(index), -1), index, columns)


def _counted(count: float, noun: str) -> str:
    plural = "s" * (count != 1 and not noun.endswith("s"))
    return f"{count:,.10g} {noun}{plural}"


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) or (isinstance(value, np.ndarray) and value.ndim == 0)
