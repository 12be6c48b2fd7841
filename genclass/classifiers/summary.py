"""What a fitted classifier has learnt, in the order in which MASS prints it."""

from collections.abc import Iterator
from dataclasses import is_dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from genclass.classifiers.display import Summary
from genclass.classifiers.parameters import level_probabilities, levels_in_use, warps
from genclass.core.arithmetic import nan_unless_above, normalised, picked
from genclass.core.bayes.earlier import Earlier
from genclass.core.bayes.posterior import share_quantiles
from genclass.core.errors import counted, listed, type_name
from genclass.core.rows import Array, is_observed
from genclass.core.values import field_values
from genclass.tables.labels import in_level_order

type Tables = Iterator[tuple[str, pd.DataFrame]]

_BOUNDS = {"5%": 0.05, "95%": 0.95}
_LEVELS = np.array(list(_BOUNDS.values()))


def summarise(model: Any) -> Summary:
    """Counts, p(y) and the densities' parameters; for a Bayesian model, intervals and prior."""
    count = getattr(model, "class_count_", None)
    posterior = model.fit_.posterior
    size = [counted(model.n_classes, "classes"), counted(len(model.features_), "feature")]
    classes = {"p(y)": model.class_prior_}
    if count is not None:  # a `BayesRule` has seen no rows
        size = [counted(count.sum(), "row"), *size]
        classes = {"rows": count} | classes
    if posterior and model.concentration_ is not None:
        classes |= zip(_BOUNDS, share_quantiles(model.concentration_, _LEVELS), strict=True)
    tables = dict([("Classes", pd.DataFrame(classes, model.classes_)), *_estimates(model)])
    if (warp := warps(model)) is not None:
        tables["Warps"] = warp[warp["transform"] != "identity"].set_index("transform", append=True)
    if posterior:
        tables |= _intervals(model)
    tables = {name: in_level_order(table, model.level_order_) for name, table in tables.items()}
    return Summary(f"{type_name(model)}: {', '.join(size)}", dict(_facts(model, count)), tables)


def _facts(model: Any, count: Array | None) -> Iterator[tuple[str, str]]:
    fit = model.fit_
    settings = model.get_params(deep=False)
    if model.formula is not None:
        yield "Formula", model.formula
    yield "p(y)", _source_of_class_prior(model, count)
    if hasattr(model, "n_groups_"):
        yield (
            "Groups",
            f"{model.n_groups_:,}, held out whole. Any intervals take the rows as independent",
        )
    if not fit.columns.keeps_all:
        yield "Ignored", listed(picked(model.features_, fit.columns.ignored))
    if settings.get("shrinkage") is not None:
        yield "shrinkage", str(settings["shrinkage"])
    for name, value in fit.parameters.items():
        if isinstance(value, Real):
            source = "given" if isinstance(settings.get(name), Real) else "from the data"
            yield name, f"{value:.4g} ({source})"
    if fit.posterior:
        priors = fit.prior if isinstance(fit.prior, dict) else {"": fit.prior}
        for kind, prior in priors.items():
            yield f"Prior{f' ({kind})' * bool(kind)}", _described(prior)
        yield (
            "Posterior",
            " ".join([fit.run.description, *fit.run.problems]) if fit.run else "exact",
        )


def _source_of_class_prior(model: Any, count: Array | None) -> str:
    if model.class_prior is not None:
        return "equal for all classes" if isinstance(model.class_prior, str) else "given"
    if count is None:
        return "equal for all classes"
    if model.fit_.count is not None:
        return "from the labelled and the unlabelled rows"
    # The twin from `plug_in()` is no Bayesian model, but keeps that one's p(y).
    if model.fit_.posterior or not np.allclose(model.class_prior_, normalised(count)):
        return "the mean of its Dirichlet posterior"
    return "the class frequencies"


def _described(prior: Any) -> str:
    """Its name and its single numbers; the arrays are left to `prior_`."""
    if isinstance(prior, Earlier) or not is_dataclass(prior):
        return getattr(prior, "__name__", str(prior))
    parts = (
        f"{name}={float(value):.4g}" if _is_number(value) else f"{name}=…"
        for name, value in field_values(prior).items()
        if value is not None
    )
    return f"{type_name(prior)}({', '.join(parts)})"


def _estimates(model: Any) -> Tables:
    fit = model.fit_
    for name, values in fit.parameters.items():
        if name == "level_probabilities":
            yield "Level probabilities", pd.concat(level_probabilities(model), axis=1).T
        elif name == "means" and fit.normal:  # which are known for the ignored columns too
            yield "Class means", pd.DataFrame(model.means_, model.classes_, model.features_)
        elif name in ("variances", "squared_scales"):
            yield _title(name), _spreads(model, values)
        elif isinstance(values, np.ndarray):
            yield _title(name), _table(model, values)
    if len(smooth := fit.form.columns("kernel")) and fit.moments is not None:
        moments = fit.moments_in_use
        is_smooth = np.isin(range(len(fit.columns.kept)), smooth)
        yield (
            "Sample means",
            _table(model, np.where(is_smooth & (moments.cells > 0), moments.mean, np.nan)),
        )
        yield (
            "Sample variances",
            _spreads(model, np.where(is_smooth, _sample_variances(model), np.nan)),
        )


def _title(name: str) -> str:
    return "Class means" if name == "means" else name.replace("_", " ").capitalize()


def _table(model: Any, values: Array, index: Any = None) -> pd.DataFrame:
    """A row for each class, and a column for each feature that has such a value."""
    values = np.atleast_2d(values)
    if index is None:
        index = model.classes_ if len(values) > 1 else [""]
    return pd.DataFrame(values, index, model.terms).dropna(axis=1, how="all")


def _spreads(model: Any, variances: Array) -> pd.DataFrame:
    """A row for each class and a pooled one. If the model pools, those of the classes are their
    sample variances, by which to judge that.
    """
    if not hasattr(model, "class_count_"):
        return _table(model, variances * np.ones((model.n_classes, 1)))
    if len(variances) > 1:
        weights = np.maximum(model.class_count_ - getattr(model, "ddof", 1), 1e-9)
        known = is_observed(variances)
        pooled = weights @ np.where(known, variances, 0) / nan_unless_above(weights @ known)
    elif model.fit_.moments is not None:
        variances, pooled = _sample_variances(model), variances[0]
    else:
        return _table(model, variances, ["(pooled)"])
    return _table(model, np.vstack([variances, pooled]), [*model.classes_, "(pooled)"])


def _sample_variances(model: Any) -> Array:
    moments = model.fit_.moments_in_use
    return moments.squares / nan_unless_above(moments.cells - getattr(model, "ddof", 1))


def _intervals(model: Any) -> Tables:
    """A row for each feature or level, and two columns for each class."""
    form = model.fit_.form
    names = np.array(model.terms, object)
    numeric = np.delete(names, form.columns("kernel", "categorical", "poisson"))
    rows = {
        "mu": ("Class means", numeric),
        "cov": ("Squared scales" if "student" in form.kinds else "Variances", numeric),
        "theta": ("Level probabilities", pd.Index(levels_in_use(model))),
        "rate": ("Rates", names[form.columns("poisson")]),
    }
    for name, quantiles in model.fit_.posterior.quantiles(_LEVELS).items():
        title, index = rows[name]
        groups = model.labels if quantiles.shape[1] > 1 else ["(pooled)"]
        columns = pd.MultiIndex.from_product([groups, _BOUNDS])
        yield (
            f"{title}: 90% intervals",
            pd.DataFrame(quantiles.T.reshape(len(index), -1), index, columns),
        )


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) or (isinstance(value, np.ndarray) and value.ndim == 0)
