"""Which models take part in a comparison: by name, by default, or as the user's own."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from genclass.classifiers.catalogue import FAMILIES, classifiers
from genclass.comparing.logistic import Logistic
from genclass.core.errors import listed
from genclass.core.rows import Array
from genclass.ensembles.stack import Stack
from genclass.tables.schema import Table, has_factors

type Models = Mapping[str, Any] | Iterable[Any] | None


@dataclass(frozen=True)
class Candidates:
    models: dict[str, Any]
    by_name: set[str]  # those that genclass made, and may adapt to the table
    optional: set[str]  # those that nobody asked for, and that may be skipped if they are slow
    skipped: dict[str, str]  # with the reasons


def named(name: str) -> Any:
    """An unfitted classifier. ``-nuts`` after a Bayesian one's name makes it sample."""
    known: dict[str, Any] = classifiers() | {"logistic": Logistic, "stack": Stack}
    stem = name.removesuffix("-nuts") if name.startswith("bayesian-") else name
    if stem not in known:
        raise ValueError(
            f"Unknown model {name!r}. Choose from {listed(known, 50)}. Add '-nuts' to the name of "
            "a Bayesian model to sample it."
        )
    return known[stem]() if stem == name else known[stem](inference="nuts")


def candidates(models: Models, features: Table, codes: Array) -> Candidates:
    """`models` is a dict of estimators, or a list of names and estimators."""
    if models is None or isinstance(models, str) or hasattr(models, "fit"):
        models = ["default" if models is None else models]
    items = models.items() if isinstance(models, Mapping) else ((None, m) for m in models)
    result = Candidates({}, set(), set(), {})
    for name, model in items:
        if isinstance(model, str) and model == "default":
            _add_defaults(result, features)
            continue
        name = str(name if name is not None else model if isinstance(model, str) else repr(model))
        if isinstance(model, str):
            result.by_name.add(name)
            model = named(model)
        elif isinstance(model, type) or not hasattr(model, "fit"):
            raise ValueError(f"{model!r} is not a classifier. Give an instance, such as LDA().")
        result.models[name] = model
        result.optional.discard(name)
        result.skipped.pop(name, None)
    if not result.models:
        raise ValueError("models is empty. Give some, or leave it out to get the default ones.")
    return result


def _add_defaults(result: Candidates, features: Table) -> None:
    kind = "factors" if has_factors(features) else "numbers"
    can_dummy_code = kind == "numbers" or isinstance(features, pd.DataFrame)
    names: list[str] = []
    for family in FAMILIES:
        if kind in family.suits and (can_dummy_code or "numbers" not in family.suits):
            names.extend(family.forms)
        elif kind == "factors" and family.name not in result.models:
            result.skipped[family.name] = "in either form, as some columns are not numeric"
    incomplete = bool(pd.isna(features).any(axis=None))
    for name in [*names, "logistic", "stack"]:
        if name in result.models:
            continue
        model = named(name)
        if getattr(model, "needs_sampling", False):
            result.skipped[name] = "needs MCMC"
        elif incomplete and hasattr(model, "inference") and model.structure.is_full:
            result.skipped[name] = "needs MCMC, because values are missing"
        else:
            result.models[name] = model
            result.by_name.add(name)
            result.optional.add(name)
