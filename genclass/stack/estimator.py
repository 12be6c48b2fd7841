"""Several classifiers, calibrated and blended into one."""

from collections.abc import Mapping
from dataclasses import field
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from genclass.classifiers.base import GenerativeClassifier
from genclass.classifiers.classifier import Classifier, Seed, with_parameters
from genclass.core.arithmetic import first_value
from genclass.core.checks import check_draws
from genclass.core.errors import collected_warnings, listed, warn
from genclass.core.resources import one_thread
from genclass.core.rows import Array
from genclass.core.rule import log_posterior
from genclass.core.seeds import new_seed
from genclass.evaluation.refitting import HeldOut, by_folds, log_proba, numbered
from genclass.families.multinomial.base import CountClassifier
from genclass.held_out.copies import in_one_group
from genclass.held_out.correlation import design_effect
from genclass.held_out.cross_fit import cross_fit
from genclass.held_out.folds import Folds, deal
from genclass.stack.default_members import REFERENCE, default_evidence, default_members
from genclass.stack.intervals import BlendedDraws, Sources
from genclass.stack.members import Member, as_member, evidence_of, members_of
from genclass.stack.replicates import replicate_correlation
from genclass.stack.sample import Sample
from genclass.tables.labelled import Labelled
from genclass.tables.labels import (
    ClassPrior,
    by_label,
    checked_class_prior,
    require_classes,
    require_counts,
)
from genclass.tables.levels import level_codes, unseen_levels
from genclass.tables.rare_levels import rare_cells, without_rare_levels
from genclass.tables.schema import (
    Table,
    as_any_table,
    as_table,
    column_names,
    has_factors,
    has_names,
    with_names,
)

_FOLDS = 5
# Twice the folds are worth their time up to these sizes, in `fit` and in `held_out`.
_FEW_ROWS, _FEW_CELLS = 100, 20_000


class NoPosteriorError(ValueError, AttributeError):
    """As an AttributeError, it lets `hasattr` tell whether there are intervals."""


@with_parameters
class Stack(Classifier):
    """The classifier for real tables: several models, each calibrated, and blended into one.

    ::

        p_m(k | x) ∝ p(k) f_mk(x)^(1 / T_m)
        p(k | x)   ∝ (Σ_m w_m p_m(k | x))^(1 / T) · Π_m p_m(k | x)^(a_m)

    The temperatures T, weights w and powers a are those that best predict the labels of held-out
    rows. There is nothing to tune, and ``Stack([model])`` is the calibrated form of one model.

    Parameters
    ----------
    models : dict or list of classifiers, optional
        The members. By default they are Bayesian normal models on raw and warped features, boosted
        trees, a small network and radial functions. These take text columns and missing cells.
    class_prior, formula
        As in `LDA`.
    draws, chains, random_state
        As in `BayesianLDA`. They matter only to the intervals, and the seed to given members
        that have none.

    Attributes
    ----------
    members_ : dict
        The fitted members by name.
    temperatures_, weights_ : array of shape (M,)
        In the order of `members_`. A temperature above 1 softens an overconfident member.
    held_out_ : frame
        The `log_loss` and `error` of each member and, last, of the stack. The blend was chosen on
        the same rows, so on a small table they flatter it: `compare` does not.
    design_effect_, replicate_correlation_ : float
        After a fit with groups: how many rows count as one in the intervals; and, if each group
        has one class, how far its rows' evidence repeats. Otherwise both are 1.
    reference_ : classifier
        The member by which `typicality` is judged.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> gc.Stack(formula="Species ~ .").fit(iris).predict(iris.iloc[[0, 60, 120]]).tolist()
    ['setosa', 'versicolor', 'virginica']
    """

    models: Any = field(default=None, kw_only=False)
    class_prior: ClassPrior = None
    draws: int = 1000
    chains: int = 4
    random_state: Seed = None
    formula: str | None = None

    held_out_ = None
    replicate_correlation_ = design_effect_ = 1.0
    had_rare_levels_ = tuple[str, ...]()  # the columns in which some levels count as missing
    is_recalibrated_ = False  # whether `recalibrate` made it
    names_columns_ = False  # whether it was fitted to an array, whose columns it had to name

    # Fitting

    def fit(
        self, X: Table, y: Any = None, sample_weight: Any = None, *, groups: Any = None
    ) -> Self:
        """Fit the members, and blend them as held-out rows suggest.

        Parameters
        ----------
        X, y, sample_weight
            As in `LDA.fit`.
        groups : array of shape (n,), optional
            Rows with the same value, such as a patient's visits, are held out together. So are
            copied rows, with or without it.
        """
        check_draws(self)
        table, rare = self._labelled(X, y, sample_weight, groups)
        class_prior = self._stated_prior(table)
        if (stated := table.stated_groups) is not None and (
            whole := in_one_group(stated, table.codes)
        ).any():
            warn(
                f"All rows of class {listed(table.classes[whole])} are in one group, "
                "which cannot be held out, so their probabilities are not calibrated. Each class "
                "needs at least two groups."
            )
        sample = Sample.of(table, _FOLDS * (2 if table.class_count.sum() <= _FEW_ROWS else 1))
        with one_thread():
            members = self._members(sample, finish=True)
            evidence = np.array([member.evidence for member in members.values()])
            self.blend_ = sample.blend(evidence, sample.folds.tested)
        held_out = sample.for_blend(evidence, sample.folds.tested)
        self.held_out_ = pd.DataFrame(self.blend_.scores(*held_out), [*members, "stack"])
        self.design_effect_ = design_effect(table.rows)
        self.replicate_correlation_ = replicate_correlation(sample, self.blend_.evidence(evidence))
        self.members_ = {name: member.fitted for name, member in members.items()}
        self.classes_ = table.classes
        self.had_rare_levels_ = rare
        self.level_order_ = table.level_order
        self.class_count_ = table.class_count
        self.class_prior_ = class_prior
        self.names_columns_ = self._must_name(self._read(X))
        self.seed_ = new_seed(self.random_state)
        return self

    def held_out(self, table: Labelled, most_refits: float) -> HeldOut:
        """Each row's probabilities from members, and a blend of them, fitted without its fold."""
        with collected_warnings():  # they would be about a fit that the user does not get
            table, _ = self._labelled(table.X, table.y, None, None)
            sample = Sample.of(table, _FOLDS * (2 if table.features.size <= _FEW_CELLS else 1))
            if len(sample.places) < len(table):  # so many rows that the stack takes a sample
                return by_folds(self, table, deal(table.rows, table.groups, _FOLDS)[0], self)
            members = np.array(
                [member.evidence for member in self._members(sample, finish=False).values()]
            )
        evidence = cross_fit(
            lambda train: sample.blend(members, train),
            lambda blend, test: blend.evidence(members[:, test]),
            Folds(sample.folds.fold),
            len(table.classes),
        )
        # A class that could not be held out has no evidence.
        scores = log_posterior(np.nan_to_num(evidence[sample.places]), self._stated_prior(table))
        return HeldOut(scores, sample.folds.method, self)

    def _labelled(self, X: Table, y: Any, weights: Any, groups: Any) -> tuple[Labelled, Any]:
        """With the columns whose rare levels it has made missing."""
        X = self._read(X)
        X, in_order = (
            (with_names(X).infer_objects(), column_names(X)) if self._must_name(X) else (X, ())
        )
        table = Labelled.for_fitting(X, y, self.formula, weights, groups, in_order, self.rough)
        require_counts(table.weighting)
        require_classes(table.classes, table.class_count)
        rare = rare_cells(table) if self.models is None else {}
        return without_rare_levels(table, rare), tuple(rare)

    def _read(self, X: Table) -> Table:
        """Given members say for themselves what they take."""
        return as_table(X) if self.models is None else as_any_table(X)

    def _stated_prior(self, table: Labelled) -> Array:
        if self.class_prior is None:
            return table.class_shares
        return checked_class_prior(self.class_prior, table.classes, table.level_order)

    def _must_name(self, table: Table) -> bool:
        """Dummy codes come from a formula, which finds its columns by name."""
        is_unnamed = self.formula is None and not has_names(table)
        return self.models is None and is_unnamed and has_factors(table)

    def _members(self, sample: Sample, finish: bool) -> dict[str, Member]:
        if self.models is None:
            return default_members(sample, finish)
        given = self.models
        named = given.items() if isinstance(given, Mapping) else numbered(given)
        models = {name: as_member(model, self.formula, self.random_state) for name, model in named}
        if not models:
            raise ValueError("models is empty. Give some, or leave it out to get the default ones.")
        return members_of(models, sample)

    # Predicting

    def predict_log_proba(self, X: Table, *, class_prior: ClassPrior = None) -> Array:
        """log p(k | x). `class_prior` replaces p(y), for a population with other class shares."""
        return log_posterior(self.log_evidence(X), self._checked_prior(class_prior))

    def log_evidence(self, X: Table) -> Array:
        """log f_k(x) up to a term common to the classes, (n, K)."""
        members = self._evidence(X)
        return self.blend_.evidence(members)

    @property
    def has_intervals(self) -> bool:
        """Whether any member is Bayesian."""
        given = self.models.values() if isinstance(self.models, Mapping) else self.models
        if hasattr(self, "members_"):
            given = self.members_.values()
        return given is None or any(getattr(m, "has_intervals", False) for m in given)

    def probability_draws(
        self, X: Table, class_prior: ClassPrior = None
    ) -> tuple[BlendedDraws, Sources]:
        evidence = self._evidence(X)
        table = self._table(X)
        with collected_warnings():  # the table has been read once
            bayesian = {
                m: member.probability_draws(table, by_label(self.classes_, self.blend_.shares))
                for m, member in enumerate(self.members_.values())
                if getattr(member, "has_intervals", False)
            }
        is_estimated = self.class_prior is None and class_prior is None
        source = BlendedDraws(
            self.blend_,
            self._checked_prior(class_prior),
            self.class_count_ / self.design_effect_,
            is_estimated,
            self.n_draws,
            self.seed_,
            self.design_effect_**0.5,
        )
        return source, Sources(evidence, bayesian)

    def __getattr__(self, name: str) -> Any:
        if name in ("predict_uncertainty", "predict_proba_draws"):
            raise NoPosteriorError(
                "This Stack gives no intervals, because none of its members is Bayesian. Add one, "
                "such as BayesianLDA(), or use the default members."
            )
        return object.__getattribute__(self, name)

    def _table(self, X: Table) -> Table:
        table: Any = self._read(X)
        is_named = self.names_columns_ and table.shape[1] == self.n_features_in_
        table = with_names(np.asarray(table)).infer_objects() if is_named else table
        for name in self.had_rare_levels_:
            if name in self.levels_ and name in column_names(table):
                with unseen_levels("warn"):  # a table may well hold none of the common ones
                    codes = level_codes(name, table[name], np.array(self.levels_[name], object))
                table = table.assign(**{name: table[name].astype(object).mask(np.isnan(codes))})
        return table

    def _evidence(self, X: Table) -> Array:
        """Each member's, (M, n, K)."""
        check_is_fitted(self)
        table = self._table(X)
        shares = self.blend_.shares
        members = self.members_.values()
        if self.models is None:
            return default_evidence(members, table, shares)
        return np.array(
            [evidence_of(m, log_proba(m, table, self.classes_), shares) for m in members]
        )

    # What the fit shows

    def summary(self) -> pd.DataFrame:
        """Each member's part in the blend, and its scores on held-out rows once it is tempered."""
        check_is_fitted(self)
        columns = {"weight": self.weights_, "temperature": self.temperatures_}
        if self.blend_.powers is not None:
            columns["power"] = self.blend_.powers
        if self.held_out_ is not None:
            columns |= {name: scores.to_numpy()[:-1] for name, scores in self.held_out_.items()}
        return pd.DataFrame(columns, pd.Index(list(self.members_), name="member"))

    @property
    def temperatures_(self) -> Array:
        return self.blend_.temperatures

    @property
    def weights_(self) -> Array:
        return self.blend_.weights

    @property
    def reference_(self) -> Any:
        if REFERENCE in self.members_:
            return self.members_[REFERENCE]
        members = [*self.members_.values()]
        for m in np.argsort(-self.weights_):
            if isinstance(members[m], GenerativeClassifier | CountClassifier):
                return members[m]
        raise AttributeError("No member of this Stack models the classes' densities.")

    @property
    def levels_(self) -> dict[str, list[Any]]:
        """The levels of each categorical column of the training table."""
        each = (getattr(member, "levels_", {}) for member in self.members_.values())
        return {name: levels for own in each for name, levels in own.items()}

    @property
    def n_features_in_(self) -> int:
        if hasattr(self, "feature_names_in_"):
            return len(self.feature_names_in_)
        return first_value(self.members_).n_features_in_

    @property
    def feature_names_in_(self) -> Array:
        """Every column that some member reads."""
        if self.names_columns_:
            raise AttributeError("This Stack was fitted to an array, which names no features.")
        return pd.unique(np.concatenate([m.feature_names_in_ for m in self.members_.values()]))
