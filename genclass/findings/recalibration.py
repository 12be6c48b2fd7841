"""A fitted classifier, adjusted to a new population."""

from copy import deepcopy
from typing import Any

import numpy as np
from sklearn.base import clone

from genclass.classifiers.classifier import Seed
from genclass.comparing.validate import new_rows
from genclass.core.errors import type_name
from genclass.core.log_space import log, softmax
from genclass.core.recalibration import Recalibration
from genclass.core.rows import positions_in
from genclass.core.seeds import seed_of
from genclass.evaluation.refitting import has_probabilities, verdicts
from genclass.held_out.scores import without_minus_infinity
from genclass.stack.blend import Blend
from genclass.stack.estimator import Stack
from genclass.tables.labelled import formula_of
from genclass.tables.schema import Table

_INTERCEPT_SD, _SLOPE_SD = 0.5, 0.5  # of the priors; so the log odds of two classes move by 0.7
_LEAST_SLOPE = 0.01


def recalibrate(
    model: Any, X: Table, y: Any = None, *, by: Any = None, random_state: Seed = 0
) -> Stack:
    """The classifier with the slope and intercepts that new labelled rows suggest.

    ::

        p′(k | x) ∝ p(k) exp(a_k) · f_k(x)^b,    a_k ~ N(0, 0.5²),  b ~ N(1, 0.5²)

    The priors shrink the estimates toward no change, so few rows do little harm. With `by`, it is
    the specimens' verdicts that are recalibrated.

    Returns
    -------
    Stack
        Its one member is a copy of the model. The slope b is ``1 / temperatures_``, and
        `class_prior_` holds the intercepts. `random_state` seeds its intervals.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> model = gc.GaussianNB(formula="Species ~ .").fit(iris[::2])
    >>> (1 / gc.recalibrate(model, iris[1::2]).temperatures_).round(1)
    array([0.7])
    """
    study, tables, specimens = new_rows({(name := type_name(model)): model}, X, y, by=by)
    if not has_probabilities(model):
        raise TypeError(f"{name} has no predict_proba, and so nothing to recalibrate.")
    K = len(model.classes_)
    result = Stack({name: clone(model)}, formula=formula_of(model), random_state=random_state)
    result.members_ = {name: deepcopy(model)}
    result.classes_, result.level_order_ = model.classes_, study.level_order
    result.blend_ = Blend(even := np.full(K, 1 / K), np.ones(1), np.ones(1))
    result.class_prior_ = even
    result.replicate_correlation_ = getattr(model, "replicate_correlation_", 1.0)
    result.seed_ = seed_of(random_state)

    rows = study.verdict_rows(positions_in(study))
    evidence = verdicts(result, tables[name], study.classes, specimens)[rows]
    codes = study.codes[rows]
    precision = np.append(np.full(K, _INTERCEPT_SD), _SLOPE_SD) ** -2.0
    count = np.bincount(codes, minlength=K).astype(float)
    if (prior := getattr(model, "class_prior_", None)) is None:
        # The p(y) that it does not state is that from which its intercepts lead to these shares.
        shift = Recalibration.of(evidence, 0 * evidence, codes, precision).change[:-1]
        prior = even = softmax(np.log(count + 1) - shift)
        evidence = evidence - np.log(prior)
    log_prior = without_minus_infinity(log(prior))
    change = Recalibration.of(log_prior + evidence, evidence, codes, precision).change
    if (slope := 1 + change[-1]) < _LEAST_SLOPE:  # the model is of no use here
        slope = _LEAST_SLOPE
        change = Recalibration.of(
            log_prior + slope * evidence, 0 * evidence, codes, precision
        ).change
    result.blend_ = Blend(even, np.array([1 / slope]), np.ones(1))
    result.class_prior_ = softmax(log_prior + change[:-1])
    result.class_count_, result.is_recalibrated_ = count, True
    return result
