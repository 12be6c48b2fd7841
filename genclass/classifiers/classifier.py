"""What every classifier derives from its probabilities and, if it has them, their draws."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, dataclass_transform

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from genclass.core.bayes.intervals import ProbabilityDraws
from genclass.core.checks import check_prob
from genclass.core.errors import listed, type_name, warn
from genclass.core.resources import require_memory
from genclass.core.rows import Array
from genclass.tables.formulas import Design
from genclass.tables.labelled import formula_of, labels_of
from genclass.tables.labels import ClassPrior, checked_class_prior, labels_per_row, require_aligned
from genclass.tables.schema import Schema, Table, row_names

if TYPE_CHECKING:
    import xarray as xr

ENOUGH_DRAWS = 100  # with fewer, each end of a 90% interval rests on less than five

# (a classifier, a part of a table, its rows' positions) → a result over those rows
type Work = Callable[[Any, Table, Array | slice], Any]
type Seed = int | np.random.Generator | np.random.RandomState | None


def _has_intervals(classifier: "Classifier") -> bool:
    return classifier.has_intervals


class Classifier(ClassifierMixin, BaseEstimator):
    """A scikit-learn classifier that takes missing values, and other class shares at prediction."""

    schema_: Schema
    design_: Design | None
    classes_: Array
    class_prior_: Array
    chains: int
    draws: int
    formula: str | None
    rough = False  # set on a copy whose fit is only for a summed score: see `Options.rough`
    level_order_: list[Any] | None = None  # the classes, if the labels' levels were not sorted
    remarks: ClassVar[dict[str, str]] = {}  # that go with its intervals and draws
    takes_specimens = False  # whether a specimen is one new group to it: see `Specimens`

    # What a subclass defines

    @property
    def has_intervals(self) -> bool:
        return False

    @property
    def columns(self) -> tuple[str, ...]:
        """Those that its parameters name, and that a table must therefore keep."""
        return ()

    @property
    def n_draws(self) -> int:
        """Over all chains, if it `has_intervals`."""
        return self.chains * self.draws

    @property
    def n_classes(self) -> int:
        return len(self.classes_)

    @property
    def labels(self) -> list[Any]:
        """`classes_`, as Python's own values."""
        return self.classes_.tolist()

    def predict_log_proba(self, X: Table, *, class_prior: ClassPrior = None) -> Array:
        raise NotImplementedError

    def probability_draws(self, X: Table, class_prior: ClassPrior = None) -> tuple[Any, Any]:
        """If it `has_intervals`: a source like `ProbabilityDraws`, and the rows for it."""
        raise NotImplementedError

    def effective_draws(self, source: Any, rows: Any) -> dict[str, Array]:
        """How many of the draws count for each row, where that may be fewer than all."""
        if not (isinstance(source, ProbabilityDraws) and source.posterior.has_draws):
            return {}
        observed = source.rule.columns.take(rows).astype(float, copy=False)
        effective = source.posterior.effective_draws(observed, source.rule.class_prior)
        if few := np.count_nonzero(effective < ENOUGH_DRAWS):
            warn(
                f"For {few:,} of {len(rows):,} rows, fewer than {ENOUGH_DRAWS} effective draws "
                f"count (at worst {effective.min():.0f}), so their intervals are rough. Fit with "
                "more draws. A model with an exact posterior has no such limit."
            )
        return {"effective_draws": effective}

    # What follows

    def each_setting(self, work: Work, X: Table, groups: Any = None) -> Any:
        """The result of `work`, where each row gets the classifier as it is for the row's group."""
        if groups is not None:
            raise ValueError(
                f"{type_name(self)} has no effects for groups, so it predicts without groups=. "
                "For those, use BayesianMultilevelDA; for one verdict from several rows, by=."
            )
        return work(self, X, slice(None))

    def labels_of(self, X: Table, y: Any = None) -> Any:
        """y if it is given, else the column of X that the formula names."""
        return labels_of(X, y, formula_of(self))

    def _checked_prior(self, stated: ClassPrior) -> Array:
        """p(y): as stated for a prediction, or else as fitted."""
        if stated is None:
            return self.class_prior_
        return checked_class_prior(stated, self.classes_, self.level_order_)

    def predict_proba(self, X: Table, *, class_prior: ClassPrior = None) -> Array:
        """p(k | x), of shape (n, K). Missing features are integrated out.

        `class_prior` replaces p(y), for a population with other class shares.
        """
        return np.exp(self.predict_log_proba(X, class_prior=class_prior))

    def predict(self, X: Table, *, class_prior: ClassPrior = None) -> Array:
        """The most probable class of each row."""
        best = self.predict_proba(X, class_prior=class_prior).argmax(axis=1)
        return self.classes_[best]

    def decision_function(self, X: Table) -> Array:
        """log p(k | x) less its mean over the classes, (n, K); for two classes, the log odds (n,).

        With more than two classes, a linear plug-in gives ``X @ coef_.T + intercept_``.
        """
        scores = self.predict_log_proba(X)
        if self.n_classes == 2:
            return scores[:, 1] - scores[:, 0]
        return centred(scores)

    def score(self, X: Table, y: Any = None, sample_weight: Any = None) -> float:
        """The share of rows that are classified correctly."""
        require_aligned(X, y)
        predicted = np.asarray(self.predict(X))
        labels, codes = labels_per_row(self.labels_of(X, y), len(predicted))
        known = self.labels
        if {isinstance(v, str) for v in labels.tolist()}.isdisjoint(
            isinstance(v, str) for v in known
        ):
            raise ValueError(
                f"y holds {listed(labels)}, but the classes are {listed(known)}. Give the "
                "labels as they were in training."
            )
        return float(np.average(predicted == labels[codes], weights=sample_weight))

    @available_if(_has_intervals)
    def predict_uncertainty(
        self, X: Table, prob: float = 0.9, *, class_prior: ClassPrior = None
    ) -> "xr.Dataset":
        """An interval on every class probability, given the training rows and the new x.

        Returns
        -------
        xarray.Dataset
            Over (row, label): `probability`, which is `predict_proba`, and the equal-tailed bounds
            `lower` and `upper`. Over row: the entropy of the probabilities in nats, split into
            `epistemic`, which more training rows would remove, and `aleatoric`, which they would
            not; `stability`, the chance that the true model chooses the predicted class; and,
            if the posterior is held as draws, `effective_draws`.

        Examples
        --------
        >>> import genclass as gc
        >>> data = gc.datasets.two_normals()
        >>> model = gc.BayesianLDA(random_state=0).fit(data[["x"]], data["class"])
        >>> result = model.predict_uncertainty([[0.0]]).isel(row=0, label=0)
        >>> [round(result[name].item(), 1) for name in ("lower", "probability", "upper")]
        [0.6, 0.7, 0.9]
        """
        import xarray as xr

        check_prob(prob)
        source, rows = self.probability_draws(X, class_prior)
        summary = source.summary(rows, prob) | self.effective_draws(source, rows)
        variables = {name: (("row", "label")[: v.ndim], v) for name, v in summary.items()}
        coords = {"row": row_names(X, len(rows)), "label": self.classes_}
        return xr.Dataset(variables, coords, {"prob": prob} | self.remarks)

    @available_if(_has_intervals)
    def predict_proba_draws(self, X: Table, *, class_prior: ClassPrior = None) -> "xr.DataArray":
        """Draws of p(k | x, θ) over (chain, draw, row, label), whose mean is `predict_proba`.

        Each row's draws are conditioned on that row, so one draw is not one θ across rows.
        """
        import xarray as xr

        source, rows = self.probability_draws(X, class_prior)
        require_memory(
            2 * source.n_draws * len(rows) * self.n_classes,
            f"{source.n_draws:,} draws for each of {len(rows):,} rows",
            "Use predict_uncertainty, which keeps only their summaries, or fewer rows at a time.",
        )
        values = source.draws(rows).reshape(self.chains, -1, len(rows), self.n_classes)
        self.effective_draws(source, rows)
        coords = {
            "chain": np.arange(self.chains),
            "draw": np.arange(values.shape[1]),
            "row": row_names(X, len(rows)),
            "label": self.classes_,
        }
        return xr.DataArray(values, coords, tuple(coords), "probability", self.remarks)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    # The training table

    @property
    def features_(self) -> tuple[str, ...]:
        """The table's columns, or the terms of the formula."""
        return self.schema_.features

    @property
    def levels_(self) -> dict[str, list[Any]]:
        """The levels of each categorical column of the training table."""
        if self.design_ is not None:
            return self.design_.levels
        return self.schema_.listed_levels

    @property
    def _inputs(self) -> tuple[str, ...]:
        """The columns of a table that it reads."""
        return self.design_.variables if self.design_ else self.features_

    @property
    def n_features_in_(self) -> int:
        return len(self._inputs)

    @property
    def feature_names_in_(self) -> Array:
        if not self.schema_.named:
            raise AttributeError(f"This {type_name(self)} was fitted to columns without names.")
        return np.array(self._inputs, dtype=object)


class Selecting:
    """A classifier that keeps only some of its features."""

    _support: Callable[..., Array]

    def get_support(self, indices: bool = False) -> Array:
        """Whether each of `features_` is selected, or the positions of those that are."""
        return np.flatnonzero(self._support()) if indices else self._support()


def centred(scores: Array) -> Array:
    """Less their mean over the classes that are possible, which lie along the last axis."""
    possible = np.isfinite(scores)
    total = np.where(possible, scores, 0).sum(axis=-1, keepdims=True)
    return scores - total / possible.sum(axis=-1, keepdims=True)


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(field,))
def with_parameters[C](cls: type[C]) -> type[C]:
    """Write the constructor that scikit-learn expects, from the annotated attributes.

    A subclass inherits them, and drops one by annotating it as a `ClassVar`.
    """
    return dataclass(cls, kw_only=True, eq=False, repr=False)
