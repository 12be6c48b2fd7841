"""The probability that a case is of none of the classes."""

from typing import Any

import numpy as np
from scipy.special import expit, logit

from genclass.core.checks import check_share
from genclass.core.errors import collected_warnings, type_name, warn
from genclass.core.rows import Array
from genclass.core.typicality.unknown import FEWEST_CLASSES, evidence
from genclass.evaluation.specimens import Specimens
from genclass.findings.wrappers import reference
from genclass.models.typicality import Typicality
from genclass.tables.labels import ClassPrior
from genclass.tables.schema import Table


def unknown_probability(cases: Specimens, prior: float, class_prior: ClassPrior) -> Array:
    """For each case. A specimen has the median of its rows' log likelihood ratios."""
    check_share("unknown", prior, 0.1)
    shares = cases.model._checked_prior(class_prior)

    def log_ratio(model: Any, X: Table, _: Any) -> Array:
        if not hasattr(model, "fit_") or (known := model.fit_.inner.normal) is None:
            raise ValueError(
                f"{type_name(model)} has no normal classes, from which to foresee another. "
                "Use BayesianLDA or the default Stack, or read the typicality."
            )
        with collected_warnings():  # the prediction has given them
            rows = model.fit_.seen(model.design_matrix(X))
        line = getattr(Typicality(model.fit_).calibration, "unknown", None)
        if line is None:
            warn(
                "The probability of an unknown class is not calibrated, and may be far off. "
                f"That needs {FEWEST_CLASSES} classes or more, and a fit to rows by genclass 0.3 "
                "or later."
            )
        intercept, slope = (0, 1) if line is None else line
        return intercept * np.isfinite(rows).mean(axis=1) + slope * evidence(known, rows, shares)

    model, X = reference(cases.model, cases.X)
    return expit(
        logit(prior) + cases.median(model.each_setting(log_ratio, X, cases.groups)).ravel()
    )
