"""Whether a model errs far more often than its own probabilities say."""

from typing import Any

import numpy as np
from scipy import special

from genclass.classifiers.base import GenerativeClassifier
from genclass.core.errors import collected_warnings
from genclass.core.rows import Array, is_complete
from genclass.core.rule import log_posterior
from genclass.held_out.content import subsample
from genclass.held_out.scores import row_scores
from genclass.tables.schema import Table

USE_STACK = "Use Stack, which calibrates itself."
_CERTAINTIES = np.array([0, 0.9, 0.99, 0.999])
_TEMPERATURES = np.geomspace(1, 256, 25)
_MOST_ROWS = 5000
_MOST_TO_LEAVE_OUT = 1e7  # rows × features × classes


def own_rows(model: GenerativeClassifier, X: Table, y: Any) -> tuple[Array, Array, bool]:
    """The log probabilities and codes of a single model's training rows, and whether each row was
    left out. That is done only where it is quick; otherwise they can only flatter the model.
    """
    with collected_warnings():  # the fit has given them
        rows = model.rows(X, y)
        shares = rows.class_shares
        sample = subsample(rows, _MOST_ROWS * shares)[0]
        log_density = model.rule().log_density(rows.X[sample])
        is_quick = rows.X.size * rows.n_classes < _MOST_TO_LEAVE_OUT and not model.fit_.run
        is_whole = np.array_equal(rows.class_count, getattr(model, "class_count_", ()))
        known = np.zeros(1, bool)
        if is_quick and is_whole and (left_out := model.left_out_log_density(rows)) is not None:
            known = is_complete(left_out[sample])
            log_density[known] = left_out[sample][known]
    return log_posterior(log_density, shares), rows.codes[sample], bool(known.all())


def excess_errors(log_proba: Array, codes: Array) -> tuple[float, float, str | None]:
    """Errors over expected errors, among the rows above the certainty where that is most striking;
    its p-value; and a sentence, if the excess is sure and a higher temperature scores far better.
    """
    certainty = np.exp(log_proba.max(axis=1))
    wrong = log_proba.argmax(axis=1) != codes
    above = certainty > _CERTAINTIES[:, None]
    made = above @ wrong.astype(int)
    expected = (above @ (1 - certainty)).clip(min=1e-9)
    p_values = np.where(made > 0, special.gammainc(made.clip(min=1), expected), 1)
    # One or two wrong labels should not condemn a model.
    worst = np.where(made > 2, p_values, np.inf).argmin()
    excess = made[worst] / expected[worst]
    p_value = min(len(made) * p_values[worst], 1)
    if made[worst] <= 2 or p_value > 0.001:
        return excess, p_value, None
    shares = np.bincount(codes, minlength=log_proba.shape[1]) / len(codes)
    evidence = log_proba - np.log(shares.clip(min=1e-300))
    losses = [-row_scores(log_posterior(evidence / T, shares), codes).mean() for T in _TEMPERATURES]
    if losses[0] - min(losses) < max(0.1 * losses[0], 0.02):
        return excess, p_value, None
    rows = f"{above[worst].sum():,} rows"
    if worst:
        rows += f" to which it gives a probability above {_CERTAINTIES[worst]:g}"
    promised = f"{expected[worst]:,.0f}" if expected[worst] > 1 else "less than 1"
    sentence = (
        f"The model is overconfident: of {rows}, it gets {made[worst]:,} wrong and expects "
        f"{promised}. {USE_STACK} Softening the probabilities alone takes "
        f"the log loss from {losses[0]:.3f} to {min(losses):.3f}."
    )
    return excess, p_value, sentence
