"""The optimal classifier, for classes whose densities are known."""

import pickle
from collections.abc import Mapping
from copy import copy
from functools import partial
from io import BytesIO
from typing import Any, Self

import cloudpickle
import numpy as np
from scipy import stats

from genclass.classifiers.classifier import Seed
from genclass.classifiers.discriminants import DiscriminantFunctions
from genclass.core.checks import check_count
from genclass.core.columns import Columns
from genclass.core.errors import listed
from genclass.core.rows import Array
from genclass.families.known.bayes_error import BayesError, exact_error, simulated_error
from genclass.families.known.densities import Distribution, are_discrete, known_densities, width
from genclass.models.fit import Fit
from genclass.models.model import Given
from genclass.tables.labels import ClassPrior, checked_class_prior, encode_labels, unmasked
from genclass.tables.schema import Schema, Table


class BayesRule(DiscriminantFunctions):
    """Bayes' rule on known densities, p(k | x) ∝ π_k f_k(x). No classifier errs less often.

    Nothing is estimated, so it needs no `fit`. Features are taken by position.

    Parameters
    ----------
    densities : dict
        For each label a frozen SciPy distribution, univariate or multivariate, or a list of them
        for independent features.
    class_prior : sequence, dict or "uniform", optional
        p(y); a sequence follows the sorted labels. By default the classes are equally probable.

    Examples
    --------
    >>> import genclass as gc
    >>> from scipy import stats
    >>> rule = gc.BayesRule({"a": stats.norm(-1.25), "b": stats.norm(1.25)}, [0.5, 0.5])
    >>> rule.predict([[-0.1], [0.1]]).tolist()
    ['a', 'b']
    >>> round(rule.bayes_error().value, 4)
    0.1056
    """

    formula = None
    design_ = None

    def __init__(self, densities: Mapping[Any, Any], class_prior: ClassPrior = None) -> None:
        self.densities = densities
        self.class_prior = class_prior
        self._read_densities()

    def set_params(self, **params: Any) -> Self:
        with self._fitting():
            super().set_params(**params)
            self._read_densities()
        return self

    def fit(  # type: ignore[override]
        self, X: Table, y: Any = None, sample_weight: Any = None, *, groups: Any = None
    ) -> Self:
        """Only check that the rows suit the densities, so that the rule can stand in for a fit."""
        if y is None:
            self.design_matrix(X)
        else:
            self.rows(X, y)
        return self

    def bayes_error(self, *, draws: int = 200_000, random_state: Seed = 0) -> BayesError:
        """The lowest possible error rate, 1 − ∫ max_k π_k f_k(x) dx, with `value` and `se`.

        It is exact, with an `se` of 0, for one feature, for two normal classes, and for normal
        classes with one covariance if they are three or lie on a line. Otherwise it is the mean of
        1 − max_k p(k | x) over `draws` simulated rows.
        """
        check_count("draws", draws, 2)
        if (exact := exact_error(self.rule())) is not None:
            return BayesError(float(exact))
        return simulated_error(self.rule(), draws, np.random.default_rng(random_state))

    def _read_densities(self) -> None:
        if not isinstance(self.densities, Mapping) or len(self.densities) < 2:
            raise ValueError(
                "densities must be a dict with a SciPy distribution for each of at least two "
                "labels, such as {'a': stats.norm(0, 1), 'b': stats.norm(2, 1)}."
            )
        self.classes_ = encode_labels(list(self.densities))[0]
        factors = [_factors(label, self.densities[label]) for label in self.labels]
        _require_comparable(self.labels, factors)
        stated = "uniform" if self.class_prior is None else self.class_prior
        self.class_prior_ = checked_class_prior(stated, self.classes_)
        d = width(factors[0])
        self.schema_ = Schema.of(np.empty((1, d)))
        self.fit_ = Fit(known_densities(factors), Columns.all(d))

    def _matrix(self, X: Table) -> Array:
        is_column = self.n_features_in_ == 1 and np.ndim(X) < 2
        return super()._matrix(np.reshape(np.asarray(unmasked(X)), (-1, 1)) if is_column else X)

    def _model(self) -> Given:
        return Given(self.fit_)

    # SciPy would copy and unpickle every `stats.Normal` as a standard normal.

    def __sklearn_clone__(self) -> Self:
        return copy(self)

    def __getstate__(self) -> Any:
        _Pickler(stream := BytesIO()).dump(vars(self))
        return stream.getvalue()

    def __setstate__(self, state: Any) -> None:
        self.__dict__.update(pickle.loads(state))


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if type(value) is stats.Normal:
            return partial(type(value), mu=value.mu, sigma=value.sigma), ()  # type: ignore[misc]
        return super().reducer_override(value)


def _factors(label: Any, given: Any) -> list[Distribution]:
    try:
        parts = given if isinstance(given, list | tuple) and given else [given]
        return [Distribution.of(part) for part in parts]
    except TypeError as error:
        raise ValueError(
            f"The density of class {label!r} is no usable SciPy distribution: {error}. Give a "
            "frozen one, such as stats.norm(0, 1) or stats.multivariate_normal(mean, cov)."
        ) from None


def _require_comparable(labels: list[Any], factors: list[list[Distribution]]) -> None:
    kinds = [*map(are_discrete, factors)]
    for label, kind in zip(labels, kinds, strict=True):
        pair = listed([labels[0], label])
        if len(kind) != len(kinds[0]):
            raise ValueError(
                f"The classes {pair} have {len(kinds[0])} and {len(kind)} features. Give every "
                "class a density on the same features."
            )
        if kind != kinds[0]:
            raise ValueError(
                f"A feature is discrete in one of the classes {pair} and continuous in the other, "
                "but a probability cannot be set against a density. Give both the same kind."
            )
