"""The members that a stack has unless it is given others, fitted to one reading of the table."""

from collections.abc import Iterable
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from genclass.classifiers.base import GenerativeClassifier
from genclass.core.bayes.priors import ConjugatePrior
from genclass.core.errors import DataError, NotEstimableError, collected_warnings
from genclass.core.moments import Moments
from genclass.core.rows import Array, Rows
from genclass.core.structure import POOLED_DIAGONAL
from genclass.core.warp import Warp
from genclass.families.centroids.estimators import BayesianShrunkenCentroids
from genclass.families.naive.mixed_estimators import BayesianMixedNB
from genclass.families.normal.estimators import (
    BayesianDiagonalLDA,
    BayesianGaussianNB,
    BayesianLDA,
    BayesianQDA,
)
from genclass.models.fit import Fit
from genclass.models.model import Options, for_scoring
from genclass.models.typicality import calibrate
from genclass.models.warped import Warped, in_data_units
from genclass.stack.deal import Deal
from genclass.stack.imputation import completed
from genclass.stack.learners.model import LEARNERS, Discriminative, cross_fitted
from genclass.stack.members import Sample, Tried, evidence_of, try_each
from genclass.tables.labels import ClassPrior
from genclass.tables.schema import Table

REFERENCE = "warped-bayesian-lda"  # whose typicality the stack reports
_MOST_LEVELS = 64  # a factor with more gets no dummies, and is left to naive Bayes
_DEAR = 2e8  # classes · features³, from which on a matrix per class must be worth its time
_PLENTY = 16  # rows a class, with which each may have a covariance that is all its own


class Learner(GenerativeClassifier):
    """A member that learns p(k | x) directly: "boosted-trees", "network" or "radial"."""

    def __init__(
        self, kind: str = "network", *, class_prior: ClassPrior = None, formula: str | None = None
    ) -> None:
        self.kind = kind
        self.class_prior = class_prior
        self.formula = formula

    def _model(self) -> Discriminative:
        return Discriminative(self.kind)


def tried(sample: Sample, deal: Deal, finish: bool) -> dict[str, Tried]:
    """Every member that suits the table. Unless `finish`, only their evidence is wanted."""
    naive = {"bayesian-mixed-nb": BayesianMixedNB(formula=sample.formula)} if sample.factors else {}
    return try_each(naive, sample, deal) | _on_dummies(sample, deal, finish)


def evidence(members: Iterable[Any], table: Table, shares: Array) -> Array:
    """Each fitted member's evidence (M, n, K), with the table read once for all that read alike."""
    matrices: dict[Any, Array] = {}
    results = []
    for member in members:
        # In a file of format 1, members learnt their formula from different numbers of rows.
        reading = member.features_, tuple(member.schema_.levels), member.class_count_.sum()
        if reading not in matrices:
            with collected_warnings() if matrices else nullcontext():
                matrices[reading] = member.design_matrix(table)
        try:
            scores = member.rule(shares).log_proba(matrices[reading])
        except DataError as error:
            raise error.named(member.classes_.tolist(), member.features_) from None
        results.append(evidence_of(None, scores, shares))
    return np.array(results)


def _on_dummies(sample: Sample, deal: Deal, finish: bool) -> dict[str, Tried]:
    many = [name for name, count in sample.factors.items() if count > _MOST_LEVELS]
    if len(many) == sample.features.shape[1]:
        return {}
    formula = sample.formula
    if sample.factors:
        terms = (f"`{name}`" if name in sample.table else name for name in many)
        formula = " - ".join([formula or "~ .", *terms])
    # The quickest of classifiers reads and checks the table for all the others.
    with for_scoring(), collected_warnings() if sample.factors else nullcontext():
        reader = BayesianDiagonalLDA(formula=formula)
        reader.fit(sample.table, sample.classes[sample.codes], sample.weights)
    X, K = reader.design_matrix(sample.table).astype(float, copy=False), len(sample.classes)
    merged, places = deal.merged()
    rows = Rows(X[merged.rows], merged.codes, K, merged.weights)
    # One warp serves every member and fold, so it is chosen without the labels.
    warp = Warp.of(Rows(rows.X, np.zeros(len(rows), int), 1, rows.weights))
    normals = _Normals.suiting(rows, len(reader.columns_.kept), warp)
    held_out, fits = normals.held_out(rows, merged), {}
    if finish:  # on the dealt rows if they are all, since the choice of donors follows their order
        is_whole = np.isclose(rows.repeats.sum(), sample.weights.sum())
        whole = rows if is_whole else Rows(X, sample.codes, K, sample.weights)
        fits = normals.fits(whole)
        if not (options := Options(sample.shares)).for_scoring:
            model, fit = normals.members[REFERENCE]._model(), fits[REFERENCE]
            fold = merged.fold if is_whole and not deal.is_plain else None
            calibration = calibrate(model, fit, completed(whole), options, fold)
            fits[REFERENCE] = replace(fit, calibration=calibration)
    for name, (fit, parts) in cross_fitted(warp.rows(rows), merged.train, LEARNERS).items():
        fits[name] = in_data_units(fit, warp)
        held_out[name] = (parts * merged.tests[..., None]).sum(axis=0)
    members = normals.members | {name: Learner(name) for name in LEARNERS}
    return {
        name: Tried(member.with_fit(fits[name], reader) if finish else None, held_out[name][places])
        for name, member in members.items()
    }


@dataclass(frozen=True, eq=False)
class _Normals:
    """The Bayesian members. They learn from completed rows, so that none needs a sampler."""

    members: dict[str, Any]
    warp: Warp

    @classmethod
    def suiting(cls, rows: Rows, d: int, warp: Warp) -> "_Normals":
        K, n = rows.n_classes, rows.repeats.sum()
        members: dict[str, Any] = {
            "bayesian-lda": BayesianLDA(),
            REFERENCE: BayesianLDA(warp="auto"),
            "warped-bayesian-gaussian-nb": BayesianGaussianNB(warp="auto"),
        }
        if n > K * d or K * d**3 < _DEAR:
            members["loose-bayesian-qda"] = BayesianQDA(prior=ConjugatePrior(covariance_strength=1))
            if n > _PLENTY * K:
                members["warped-bayesian-qda"] = BayesianQDA(prior=_vague(rows), warp="auto")
        if d > n:
            members["bayesian-shrunken-centroids"] = BayesianShrunkenCentroids()
        return cls(members, warp)

    def held_out(self, rows: Rows, deal: Deal) -> dict[str, Array]:
        evidence = {name: np.zeros((len(rows), rows.n_classes)) for name in self.members}
        equal = np.full(rows.n_classes, 1 / rows.n_classes)
        for train, test in zip(deal.train, deal.tests, strict=True):
            with suppress(NotEstimableError):  # if only the tested rows vary
                for name, fit in self.fits(rows[train]).items():
                    evidence[name][test] = fit.rule(equal).log_proba(rows.X[test])
        return evidence

    def fits(self, rows: Rows) -> dict[str, Fit]:
        raw, warped = completed(rows), completed(self.warp.rows(rows))
        options, fits = Options(rows.class_shares), {}
        for name, member in self.members.items():
            if not isinstance(model := member._model(), Warped):
                # The moments of a class with few rows are those rows.
                fits[name] = replace(model.fit(raw, options), moments=None)
                continue
            fits[name] = in_data_units(model.model.fit(warped, options), self.warp)
        return fits


def _vague(rows: Rows) -> ConjugatePrior:
    """A prior under which a class borrows nothing from the others, and may be very tight."""
    moments = Moments.of(rows, POOLED_DIAGONAL)
    variances = np.where(moments.total_variance > 0, moments.total_variance, 1)
    return ConjugatePrior(
        mean=moments.grand_mean, mean_strength=0.1, covariance=variances / 10, covariance_strength=1
    )
