"""What a reader must be told about a fitted classifier."""

from typing import Any

import numpy as np
import pandas as pd

from genclass.core.errors import listed
from genclass.core.rows import Array, n_observed
from genclass.core.rule import Rule
from genclass.core.seeds import stream
from genclass.findings.wrappers import reference
from genclass.tables.labels import ClassPrior
from genclass.tables.schema import Table

_SIMULATED = 2000


def prior_in_words(model: Any, stated: ClassPrior = None) -> str:
    """p(y), and where it comes from."""
    fitted = getattr(model, "model_", model)
    shares = pd.Series(model._checked_prior(stated), model.classes_)
    shares = shares[shares > 0].sort_values(ascending=False, kind="stable")
    text = listed((f"{label} {100 * share:.3g}%" for label, share in shares.items()), 6, str)
    if np.allclose(shares, shares.iloc[0]):
        labels = listed(shares.index, 6, str)
        text = "equal for " + ("all classes" if len(shares) == model.n_classes else labels)
    if stated is not None or fitted.class_prior is not None:
        others = "; the other classes are ruled out" * (len(shares) < model.n_classes)
        return f"as stated, {text}{others}."
    if getattr(model, "is_recalibrated_", False):
        return f"{text}, as recalibrated on {model.class_count_.sum():,.0f} cases."
    return f"{text}. It follows the training rows, whose mix may not be that of new cases."


def simulated_accuracy(model: Any, X: Table, class_prior: Array, code: int) -> tuple[float, float]:
    """How often the model is right with only the features that X has, if its densities are true:
    in all, and where it names that class.
    """
    model, X = reference(model, X)
    rng = stream(0)
    observed = np.flatnonzero(n_observed(model.fit_.seen(model.design_matrix(X)).T))
    proba = class_prior[None]
    if len(observed):
        densities = model.fit_.inner.densities.marginal(observed)
        counts = rng.multinomial(_SIMULATED, class_prior)
        rows = densities.sample_each(counts, rng)
        proba = Rule(densities, class_prior).proba(rows)
    named = proba.argmax(axis=1) == code
    return proba.max(axis=1).mean(), proba[named, code].mean() if named.any() else np.nan
