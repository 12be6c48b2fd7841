"""Rows without a class: how they reach a model, and a check that they have not misled it."""

import numpy as np

from genclass.core.columns import Columns
from genclass.core.densities import integrate_missing
from genclass.core.errors import warn
from genclass.core.latent.membership import Unlabelled
from genclass.core.rows import Rows, of_own_class
from genclass.core.rule import log_posterior
from genclass.models.fit import Fit
from genclass.models.model import Options

_MARGIN = 0.1  # in a row's log loss


def unlabelled(options: Options, columns: Columns | None = None) -> Unlabelled | None:
    """On all the columns, or on those in use."""
    if options.unlabelled is None:
        return None
    X = options.unlabelled if columns is None else columns.take(options.unlabelled)
    return Unlabelled(X, options.class_prior, options.concentration)


def warn_if_overruled(fit: Fit, rows: Rows, options: Options) -> None:
    """Many unlabelled rows make classes of their own clusters, whatever a few labels say."""
    if options.unlabelled is None or options.rough:
        return
    shares = rows.class_shares
    log_density = integrate_missing(fit.densities, rows.X)
    gains = of_own_class(log_posterior(log_density, shares), rows.codes) - np.log(
        shares[rows.codes]
    )
    if np.average(gains, weights=rows.repeats) < -_MARGIN:
        warn(
            "The unlabelled rows have overruled the labels: the fit predicts even its own labelled "
            "rows worse than guessing would. The classes are not the clusters that this model "
            "finds. Leave the unlabelled rows out, or check with compare(..., unlabelled=)."
        )
