"""Which models take part in a comparison: by name, by default, or as the user's own."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from sklearn.utils.validation import has_fit_parameter

from genclass.classifiers.base import GenerativeClassifier
from genclass.classifiers.catalogue import COUNTS, FAMILIES, classifiers
from genclass.comparing.at_mean import AtMean
from genclass.comparing.logistic import Logistic
from genclass.comparing.suitable import SAMPLED, Shape
from genclass.core.errors import listed
from genclass.core.values import frozen
from genclass.evaluation.refitting import numbered
from genclass.stack.estimator import Stack
from genclass.stepwise.estimator import Stepwise
from genclass.tables.labelled import Labelled
from genclass.tables.schema import is_frame

type Models = Mapping[str, Any] | Iterable[Any] | None

SETS = ("default", "all")


@frozen
class Candidates:
    models: dict[str, Any]
    by_name: set[str]  # those that genclass made, and may adapt to the table
    optional: set[str]  # those that nobody asked for, and that are scored the quick way
    skipped: dict[str, str]  # with the reasons


def named(name: str) -> Any:
    """An unfitted classifier. A Bayesian one's name may end in ``-nuts`` or ``-at-mean``."""
    known: dict[str, Any] = classifiers() | COUNTS.forms
    known |= {"logistic": Logistic, "stack": Stack, "stepwise": Stepwise}
    if name in known:
        return known[name]()
    form: Any = known.get(re.sub("-(nuts|at-mean)$", "", name))
    if not hasattr(form, "plug_in"):
        raise ValueError(
            f"Unknown model {name!r}. Choose from {listed(known, 50)}. Add '-nuts' to the name of "
            "a Bayesian model to sample it, or '-at-mean' for the plug-in at its posterior mean."
        )
    return form(inference="nuts") if name.endswith("-nuts") else AtMean(model=form())


def takes_unlabelled(model: Any) -> bool:
    if isinstance(model, GenerativeClassifier):
        return model._model().takes_unlabelled
    return has_fit_parameter(model, "unlabelled")


def candidates(models: Models, table: Labelled) -> Candidates:
    """`models` is a dict of estimators, or a list of names and estimators."""
    if models is None or isinstance(models, str) or hasattr(models, "fit"):
        models = ["default" if models is None else models]
    items = models.items() if isinstance(models, Mapping) else numbered(models)
    result = Candidates({}, set(), set(), {})
    for name, model in items:
        if isinstance(model, str) and model in SETS:
            _add_defaults(result, table, model == "default")
            continue
        name = model if isinstance(model, str) and not isinstance(models, Mapping) else str(name)
        if isinstance(model, str):
            result.by_name.add(name)
            model = named(model)
        elif isinstance(model, type) or not hasattr(model, "fit"):
            raise ValueError(
                f"{model!r} is not a classifier. Give an instance, such as LDA() or "
                "PyMCClassifier(model)."
            )
        result.models[name] = model
        result.optional.discard(name)
        result.skipped.pop(name, None)
    if not result.models:
        raise ValueError("models is empty. Give some, or leave it out to get the default ones.")
    return result


def _add_defaults(result: Candidates, table: Labelled, suitable_only: bool) -> None:
    if table.X.ndim == 1:
        raise ValueError(
            "X is texts, so name the models, as in "
            "models=[make_pipeline(CountVectorizer(), gc.BayesianMultinomialNB())]."
        )
    if table.is_raw:
        result.models.update({n: form() for n, form in COUNTS.forms.items()} | result.models)
        return
    features, shape = table.features, Shape.of(table)
    forms: dict[str, str | None] = {}  # with the reason to leave each out
    for family in FAMILIES:
        if family.name == ("gaussian-nb" if shape.dummies else "mixed-nb"):
            continue  # the other is the naive Bayes for this table
        if family.name == "multilevel-da" and table.stated_groups is None:
            continue  # it would be LDA
        reason = shape.why_not(family.name) if suitable_only else None
        if shape.dummies and family.name != "mixed-nb" and not is_frame(features):
            reason = "only a data frame's text columns can be dummy-coded"
        for name, form in family.forms.items():
            needs_nuts = getattr(form(), "needs_sampling", False) and family.name not in SAMPLED
            forms[name] = reason or ("needs NUTS" if needs_nuts else None)
    for name, reason in (forms | {"logistic": None, "stack": None}).items():
        if name in result.models:
            continue
        if reason is None:
            result.models[name] = named(name)
            if name.endswith("mixture-da"):  # a search in every fold would outlast all the rest
                result.models[name].set_params(n_subclasses=3)
            result.by_name.add(name)
            result.optional.add(name)
            result.skipped.pop(name, None)
        else:
            result.skipped[name] = reason
