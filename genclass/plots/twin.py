"""The plug-in classifier that a plot sets beside a Bayesian one."""

from typing import Any

from sklearn.base import clone

from genclass.core.errors import NotEstimableError
from genclass.plots.observed import require_classifier
from genclass.tables.schema import Table


def fitted_twin(model: Any, X: Table, y: Any, given: Any) -> tuple[Any, str]:
    """The given one or the twin fitted to the rows, and the reason if it has no estimate."""
    if given is not None:
        require_classifier(given)
        if given.classes_.tolist() != model.classes_.tolist():
            raise ValueError("plug_in has other classes than the model. Fit both to the same rows.")
        return given, ""
    twin = clone(model.plug_in())
    try:
        return twin.fit(X, y), ""
    except NotEstimableError as error:
        return twin, str(error)
