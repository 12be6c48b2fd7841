"""Any generative PyMC model as a classifier."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from genclass.classifiers.classifier import Classifier, Seed
from genclass.core.arithmetic import first_value
from genclass.core.bayes.intervals import ProbabilityDraws
from genclass.core.bayes.sampled import OverDraws, Variable
from genclass.core.checks import check_draws
from genclass.core.errors import lacking, listed
from genclass.core.resources import blocks
from genclass.core.rows import Array, in_own_class
from genclass.core.rule import Rule, log_posterior
from genclass.core.seeds import seed_of
from genclass.core.values import frozen
from genclass.evaluation.leave_one_out import TooManyRefits
from genclass.evaluation.refitting import HeldOut, fitted_copy
from genclass.held_out.cross_fit import cross_fit
from genclass.held_out.folds import Folds
from genclass.tables.labelled import Labelled
from genclass.tables.labels import ClassPrior, by_label, encode_labels
from genclass.tables.levels import unseen_levels
from genclass.tables.schema import (
    Schema,
    Table,
    as_table,
    column_names,
    has_names,
    take,
    with_names,
)

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr

    from genclass.mcmc.own_model import OwnModel

_ROWS_FOR_SHARES = 200  # over which p(y) is averaged, in case it depends on the row


class PyMCClassifier(Classifier):
    """A classifier from one's own `pm.Model`, which draws `y` and then `x` given `y`.

    Start from `to_pymc`, or write the model with the same names. Its `pm.Data` on the dimension
    "row" are filled from the table:

    - `features` from the columns that the coordinate "feature" names;
    - `codes` from the labels, in the order of the coordinate "class_label";
    - any other from the column of its name. Text in `site` is coded by the coordinate "site_level".

    Every observed variable has the dimension "row" first. p(k | x) is proportional to the posterior
    mean of p(x, y = k | θ). The columns must be complete.

    Parameters
    ----------
    model : pymc.Model
        It is not changed. `fit` samples it by NUTS, on the rows that `fit` is given.
    draws, chains, random_state
        As in `BayesianLDA`.

    Attributes
    ----------
    convergence_ : Convergence
        The largest `r_hat`, the lowest `ess`, `divergences` and `problems`.
    """

    formula = design_ = None
    class_prior: ClassPrior = None  # set on a copy that stands for another population

    def __init__(
        self, model: "pm.Model", *, draws: int = 1000, chains: int = 4, random_state: Seed = None
    ) -> None:
        self.model = model
        self.draws = draws
        self.chains = chains
        self.random_state = random_state

    @property
    def columns(self) -> tuple[str, ...]:
        """Those of a table that the model reads."""
        return self._own().columns

    def fit(self, X: Table, y: Any = None, *, groups: Any = None) -> Self:
        """Sample the posterior. `groups` changes nothing: give the model an effect for them."""
        from genclass.mcmc.sampler import Settings

        check_draws(self)
        own = self._own()
        if y is None or isinstance(y, str):
            raise ValueError("Give the labels themselves as y: a PyMCClassifier has no formula.")
        table = Labelled.of(X, y)
        classes, order = encode_labels(own.coords["class_label"].tolist())
        codes = order.argsort()  # the model's own code of each class
        matrix = _matrix(own, table.X)
        labels = table.codes_among(classes)
        seed = seed_of(self.random_state)
        variables, run = own.sample(matrix, codes[labels], Settings(self.draws, self.chains, seed))
        self.draws_ = _ModelDraws(own, variables, codes)
        self.convergence_, self.seed_ = run, seed
        self.classes_, self.level_order_ = classes, table.level_order
        self.class_count_ = np.bincount(labels, minlength=len(classes)).astype(float)
        some = matrix[:: -(-len(matrix) // _ROWS_FOR_SHARES)]
        self.class_prior_ = np.exp(self.draws_.terms(some)[1]).mean(axis=(1, 2))
        read = [name for name in column_names(table.X) if name in own.columns]
        named = has_names(table.X)
        self.schema_ = Schema(tuple(read) if named else own.columns, named)
        return self

    def predict_log_proba(self, X: Table, *, class_prior: ClassPrior = None) -> Array:
        """log p(k | x). `class_prior` replaces the model's p(y)."""
        source, matrix = self.probability_draws(X, class_prior)
        return source.rule.log_proba(matrix)

    has_intervals = True

    def probability_draws(
        self, X: Table, class_prior: ClassPrior = None
    ) -> tuple[ProbabilityDraws, Array]:
        check_is_fitted(self)
        X, names = as_table(X), getattr(self, "feature_names_in_", ())
        if not has_names(X) and X.shape[1] == len(names):  # in the order of the fit
            X = pd.DataFrame(X).set_axis(names, axis=1).infer_objects()
        draws: Any = self.draws_
        shares = np.ones(self.n_classes)  # the model's own are among its draws
        if class_prior is not None or self.class_prior is not None:
            draws, shares = replace(draws, is_joint=False), self._checked_prior(class_prior)
        rule = Rule(draws, shares)
        return ProbabilityDraws(rule, draws, None, draws.n_draws, self.seed_), _matrix(draws.own, X)

    def to_datatree(self) -> "xr.DataTree":
        """The draws and the sampler's statistics, for ArviZ and PyMC's predictive samplers."""
        import xarray as xr

        from genclass.classifiers.datatree import by_chain, sample_stats

        check_is_fitted(self)
        stats = self.convergence_.stats
        posterior = by_chain(self.draws_.variables, len(stats["diverging"]), self.draws_.own.coords)
        return xr.DataTree.from_dict({"posterior": posterior, "sample_stats": sample_stats(stats)})

    def held_out(self, table: Labelled, most_refits: float) -> HeldOut:
        """By PSIS, with refits where it fails. As for other models, mere class shares stay."""
        from genclass.evaluation.importance import psis_method, reweighted

        model = fitted_copy(self, table)
        is_fixed = model.draws_.own.has_class_shares
        shares = model.class_prior_ if is_fixed else np.ones(model.n_classes)
        draws = replace(model.draws_, is_joint=not is_fixed)
        matrix = _matrix(draws.own, table.X)
        codes = table.codes_among(model.classes_)
        log_density, pareto_k = np.empty((len(table), len(shares))), np.empty(len(table))
        for run in draws.blocks(len(table)):
            (factor,) = draws.factors(matrix[run])
            log_weights = -in_own_class(factor, codes[run])
            log_density[run], pareto_k[run] = reweighted(factor, log_weights)
        which, method = psis_method(pareto_k, draws.n_draws)
        if len(which) > most_refits:
            raise TooManyRefits
        log_proba = log_posterior(log_density, shares)
        prior = by_label(model.classes_, shares) if is_fixed else None
        log_proba[which] = cross_fit(
            lambda train: fitted_copy(self, table.only(train)),
            lambda refit, test: refit.predict_log_proba(take(table.X, test), class_prior=prior),
            Folds.one_by_one(len(table), which),
            len(shares),
        )[which]
        return HeldOut(log_proba, method, model, pareto_k)

    def _own(self) -> "OwnModel":
        from genclass.mcmc.own_model import own_model

        return own_model(self.model)

    def __sklearn_clone__(self) -> Self:
        return type(self)(**self.get_params(deep=False))  # a copy would compile again

    def __getstate__(self) -> dict[str, Any]:
        from genclass.mcmc.own_model import pickled

        return vars(self) | {"model": pickled(self.model, self.model)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        from genclass.mcmc.own_model import unpickled

        self.__dict__ = state | {"model": unpickled(state["model"])}

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        names = (variable.name for variable in getattr(self.model, "free_RVs", ()))
        return f"PyMCClassifier({', '.join(names)})"


@frozen
class _ModelDraws(OverDraws):
    """p(x, y = k | θ_s), or unless it `is_joint`, p(x | y = k, θ_s)."""

    own: "OwnModel"
    variables: dict[str, Variable]
    codes: Array  # of each class, in the model
    is_joint: bool = True

    relative_log_density = OverDraws.log_density

    @property
    def n_draws(self) -> int:
        return len(first_value(self.variables)[1])

    def terms(self, X: Array) -> list[Array]:
        """Of x given y, and of y: each (K, n, S)."""
        K = len(self.codes)
        terms = self.own.log_terms(self.variables, np.tile(X, (K, 1)), self.codes.repeat(len(X)))
        return [term.T.reshape(K, len(X), -1) for term in terms]

    def factors(self, X: Array) -> Iterator[Array]:
        of_x, of_y = self.terms(X)
        yield of_x + of_y if self.is_joint else of_x

    def blocks(self, n_rows: int) -> list[slice]:
        """Long ones, since the model computes its matrices anew for each run and draw."""
        return blocks(n_rows, self.n_draws * len(self.codes) // 32)


def _matrix(own: "OwnModel", X: Table) -> Array:
    if has_names(X := as_table(X)):
        if absent := lacking(own.columns, column_names(X)):
            raise ValueError(
                f"The model reads the column {listed(absent)}, which X lacks. Add it, or name the "
                "pm.Data and the coordinate 'feature' after X's columns."
            )
        X = with_names(X)[list(own.columns)]
        if text := [c for c in X if c not in own.levels and X[c].dtype.kind not in "iufb"]:
            raise ValueError(
                f"Column {text[0]!r} is not numeric. If it holds levels, give the model a pm.Data "
                f"of that name, and the coordinate '{text[0]}_level'."
            )
    with unseen_levels("ignore"):
        schema = Schema(own.columns, has_names(X), own.levels)
        matrix = schema.matrix(X, "PyMCClassifier").astype(float)
    for i, j in np.argwhere(~np.isfinite(matrix))[:1]:
        name, value = own.columns[j], pd.DataFrame(X).iloc[i, j]
        if name in own.levels and pd.notna(value):
            raise ValueError(
                f"The model has no effect for {name} {str(value)!r}. Add it to the coordinate "
                f"'{name}_level' and fit again: a level without rows has its effect from the prior."
            )
        raise ValueError(
            f"Column {name!r} has a missing or infinite value, and a PyMCClassifier needs complete "
            "rows. Drop those rows, or use a model such as BayesianLDA."
        )
    return matrix
