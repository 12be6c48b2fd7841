"""The members that a stack has unless it is given others, fitted to one reading of the table."""

from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from genclass.classifiers.base import GenerativeClassifier
from genclass.classifiers.classifier import with_parameters
from genclass.core.arithmetic import keyed, positive_or_one
from genclass.core.bayes.priors import ConjugatePrior
from genclass.core.columns import Columns, columns_in_use
from genclass.core.default_prior.shared import SharedPrior
from genclass.core.errors import NotEstimableError, collected_warnings
from genclass.core.moments import Moments, observed_moments
from genclass.core.rows import Array, Rows, positions_in
from genclass.core.structure import POOLED_DIAGONAL
from genclass.core.values import frozen
from genclass.core.warp import Warp
from genclass.evaluation.refitting import fitted_copy
from genclass.families.centroids.estimators import BayesianShrunkenCentroids
from genclass.families.naive.mixed_estimators import BayesianMixedNB
from genclass.families.normal.estimators import (
    BayesianDiagonalLDA,
    BayesianGaussianNB,
    BayesianLDA,
    BayesianQDA,
)
from genclass.held_out.cross_fit import cross_fit
from genclass.held_out.folds import Folds
from genclass.models.calibrating import calibrate
from genclass.models.fit import Fit
from genclass.models.model import Model, Options
from genclass.models.warped import Warped, in_data_units
from genclass.stack.embeddings import Angular, round_prior
from genclass.stack.imputation import imputed
from genclass.stack.learners.model import LEARNERS, Discriminative, learners_on_folds
from genclass.stack.members import Member, evidence_of, members_of
from genclass.stack.sample import Sample
from genclass.tables.labels import ClassPrior
from genclass.tables.rare_levels import FEWEST_ROWS
from genclass.tables.schema import Table

REFERENCE = "warped-bayesian-lda"  # whose typicality the stack reports
_MOST_LEVELS = 64  # a factor with more gets no dummies, and is left to naive Bayes
_DEAR = 2e8  # classes · features³, from which on a matrix per class must be worth its time
_PLENTY = 16  # rows a class, with which each may have a covariance that is all its own


@with_parameters
class Learner(GenerativeClassifier):
    """A member that only a stack has: "boosted-trees", "network", "radial" or "angular"."""

    kind: str = "network"
    class_prior: ClassPrior = None
    formula: str | None = None

    def _model(self) -> Model:
        return Angular() if self.kind == "angular" else Discriminative(self.kind)


def default_members(sample: Sample, finish: bool) -> dict[str, Member]:
    """Every member that suits the table. Unless `finish`, only their evidence is wanted."""
    naive = {"bayesian-mixed-nb": BayesianMixedNB(formula=sample.whole.formula)}
    return members_of(naive if sample.whole.schema.levels else {}, sample) | _on_dummies(
        sample, finish
    )


def default_evidence(members: Iterable[Any], table: Table, shares: Array) -> Array:
    """Each fitted member's evidence (M, n, K), with the table read once for all that read alike."""
    matrices: dict[Any, Array] = {}
    results = []
    for member in members:
        # In a file of format 1, members learnt their formula from different numbers of rows.
        reading = member.features_, tuple(member.schema_.levels), member.class_count_.sum()
        if reading not in matrices:
            with collected_warnings() if matrices else nullcontext():
                matrices[reading] = member.design_matrix(table)
        with member._naming_errors():
            scores = member.fit_.rule(shares).log_proba(matrices[reading])
        results.append(evidence_of(None, scores, shares))
    return np.array(results)


def _on_dummies(sample: Sample, finish: bool) -> dict[str, Member]:
    table = sample.whole
    factors = table.schema.levels
    formula = table.formula
    many = [name for name, levels in factors.items() if len(levels) > _MOST_LEVELS]
    if len(many) == table.features.shape[1]:
        return {}
    if factors:
        formula = table.formula_without(many)
    # The quickest of classifiers reads and checks the table for all the others.
    with collected_warnings() if factors else nullcontext():
        reader = fitted_copy(BayesianDiagonalLDA(formula=formula), table, rough=True)
    whole = table.as_rows(reader.design_matrix(table.X).astype(float, copy=False))
    rows = sample.table.as_rows(whole.X[sample.positions])
    folds = sample.folds
    # One warp serves every member and fold, so it is chosen without the labels.
    warp = Warp.of(rows.as_one_class)
    normals = _Normals.suiting(rows, columns_in_use(whole, independent=True), warp)
    fits = {}
    held_out = normals.held_out(rows, folds)
    if finish:
        fits = normals.fits(whole)
        model = normals.members[REFERENCE]._model()
        options = Options(table.class_shares)
        grouped = replace(imputed(whole), groups=table.groups)
        calibration = calibrate(model, fits[REFERENCE], grouped, options)
        fits[REFERENCE] = replace(fits[REFERENCE], calibration=calibration)
    for name, (fit, parts) in learners_on_folds(warp.rows(rows), folds.training, LEARNERS).items():
        fits[name] = in_data_units(fit, warp)
        held_out[name] = parts[folds.fold, positions_in(rows)]
    members = normals.members | {name: Learner(kind=name) for name in LEARNERS}
    return {
        name: Member(_given(fits[name], member, reader) if finish else None, held_out[name])
        for name, member in members.items()
    }


def _given(fit: Fit, member: Any, reader: GenerativeClassifier) -> GenerativeClassifier:
    member.with_fit(fit, reader)._count_classes(reader.class_count_)  # for p(y) and the seed
    return member


@frozen
class _Normals:
    """The Bayesian members. They learn from completed rows, so that none needs a sampler."""

    members: dict[str, Any]
    columns: Columns  # found before any warp or filled cell could blur a constraint
    warp: Warp

    @classmethod
    def suiting(cls, rows: Rows, columns: Columns, warp: Warp) -> "_Normals":
        d = len(columns.kept)
        K = rows.n_classes
        n = rows.repeats.sum()
        members: dict[str, Any] = {
            "bayesian-lda": BayesianLDA(),
            REFERENCE: BayesianLDA(warp="auto"),
            "warped-bayesian-gaussian-nb": BayesianGaussianNB(warp="auto"),
        }
        if n > K * d or K * d**3 < _DEAR:
            members["loose-bayesian-qda"] = BayesianQDA(prior=ConjugatePrior(covariance_strength=1))
            if n > _PLENTY * K:
                members["warped-bayesian-qda"] = BayesianQDA(prior=_vague(rows), warp="auto")
        moments = observed_moments(rows, pooled=True)
        if np.ndim(SharedPrior(moments.select(columns.kept)).own_weight):
            del members["warped-bayesian-gaussian-nb"]
            members["round-bayesian-qda"] = BayesianQDA(prior=round_prior(moments))
            members["angular"] = Learner(kind="angular")
        if d > n:
            members["bayesian-shrunken-centroids"] = BayesianShrunkenCentroids()
        return cls(members, columns, warp)

    def held_out(self, rows: Rows, folds: Folds) -> dict[str, Array]:
        equal = np.full(rows.n_classes, 1 / rows.n_classes)

        def evidence(fits: dict[str, Fit], test: Array) -> Array:
            return np.stack(
                [fit.rule(equal).log_proba(rows.X[test]) for fit in fits.values()], axis=1
            )

        shape = len(self.members), rows.n_classes
        # If only the tested rows vary, the others are no evidence.
        result = cross_fit(
            lambda train: self.fits(rows[train]),
            evidence,
            folds,
            *shape,
            tolerated=NotEstimableError,
        )
        return keyed(self.members, np.nan_to_num(result).swapaxes(0, 1))

    def fits(self, rows: Rows) -> dict[str, Fit]:
        rows = replace(rows, X=self.columns.blanked(rows.X))
        raw = imputed(rows)
        warped = imputed(self.warp.rows(rows))
        options = Options(rows.class_shares)
        odd = _odd_rows(raw)
        fits = {}
        for name, member in self.members.items():
            model = member._model()
            own, model = (warped, model.model) if isinstance(model, Warped) else (raw, model)
            is_lone = (model.structure.pool(odd, 1) == 1).any(axis=0)
            if model.structure.is_full and not is_lone.all():
                own = replace(own, X=np.where(is_lone, 0, own.X))
            fit = model.fit(own, options)
            fit = in_data_units(fit, self.warp) if getattr(member, "warp", None) else fit
            # The moments of a class with few rows are those rows.
            fits[name] = replace(fit, moments=None, columns=self.columns.around(fit.columns))
        return fits


def _odd_rows(rows: Rows) -> Array:
    """For each class and column, how many rows differ from a lowest or highest value, (K, d).

    Where just one does, the column's covariances with the others would spell that row out.
    """
    result = np.zeros((rows.n_classes, rows.n_features))
    for k in np.flatnonzero(rows.class_count >= FEWEST_ROWS):
        own = rows[rows.codes == k]
        extremes = np.array([own.X.min(axis=0), own.X.max(axis=0)])
        result[k] = (own.repeats @ np.not_equal(own.X, extremes[:, None])).min(axis=0)
    return result


def _vague(rows: Rows) -> ConjugatePrior:
    """A prior under which a class borrows nothing from the others, and may be very tight."""
    moments = Moments.of(rows, POOLED_DIAGONAL)
    variances = positive_or_one(moments.total_variance)
    return ConjugatePrior(
        mean=moments.grand_mean, mean_strength=0.1, covariance=variances / 10, covariance_strength=1
    )
