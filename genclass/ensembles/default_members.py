"""The members that a stack has unless it is given others, fitted to one reading of the table."""

from collections.abc import Iterable, Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from genclass.classifiers.base import GenerativeClassifier
from genclass.classifiers.centroids import BayesianShrunkenCentroids
from genclass.classifiers.mixed import BayesianMixedNB
from genclass.classifiers.normal import BayesianGaussianNB, BayesianLDA, BayesianQDA
from genclass.core.bayes.priors import ConjugatePrior
from genclass.core.donors import completed
from genclass.core.errors import (
    IgnoredColumnWarning,
    NotEstimableError,
    collected_warnings,
    listed,
    warn,
)
from genclass.core.moments import Moments
from genclass.core.rows import Array, Rows
from genclass.core.structure import Structure
from genclass.core.warp import Warp
from genclass.ensembles.deal import Deal
from genclass.ensembles.members import Sample, Tried, evidence_of, try_each
from genclass.models.calibration import calibrate
from genclass.models.discriminative import LEARNERS, Discriminative, cross_fitted
from genclass.models.fit import Fit
from genclass.models.model import Options, as_finite_floats
from genclass.models.warped import Warped, in_data_units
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
    """Every member that suits the table. Only if `finish` are all fitted to the whole of it."""
    naive = {"bayesian-mixed-nb": BayesianMixedNB(formula=sample.formula)} if sample.factors else {}
    return try_each(naive, sample, deal) | _on_dummies(sample, deal, finish)


def evidence(members: Iterable[Any], table: Table, shares: Array) -> Array:
    """Each fitted member's evidence (M, n, K), with the table read once for all that read alike."""
    matrices: dict[Any, Array] = {}
    results = []
    for member in members:
        reading = member.features_, tuple(member.schema_.levels), member.class_count_.sum()
        if reading not in matrices:
            with collected_warnings() if matrices else nullcontext():
                matrices[reading] = member.design_matrix(table)
        with member._naming_errors():
            scores = member.rule(shares).log_proba(matrices[reading])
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
    reader = Learner(formula=formula)
    matrix, reader.classes_ = reader._learn_columns(sample.table, None), sample.classes
    merged, places = deal.merged()
    with reader._naming_errors():
        rows = as_finite_floats(Rows(matrix, sample.codes, len(sample.classes), sample.weights))
        dealt = Rows(rows.X[merged.rows], merged.codes, rows.n_classes, merged.weights)
        # One warp serves every member and fold, so it is chosen without the labels.
        warp = Warp.of(Rows(dealt.X, np.zeros(len(dealt), int), 1, dealt.weights))
        learnt = cross_fitted(warp.rows(dealt), merged.train, LEARNERS)
        columns = learnt[0][0].columns
        normals = _Normals.suiting(dealt, len(columns.kept), warp)
        held_out = normals.held_out(dealt, merged)
        # The dealt rows have an order of their own, on which the choice of donors depends.
        is_whole = np.isclose(dealt.repeats.sum(), rows.repeats.sum())
        fits = normals.final_fits(dealt if is_whole else rows) if finish else {}

    members = normals.members | {name: Learner(name) for name in LEARNERS}
    for name, (fit, parts) in zip(LEARNERS, learnt, strict=True):
        fits[name] = in_data_units(fit, warp)
        held_out[name] = (parts * merged.tests[..., None]).sum(axis=0)
    for name, fit in fits.items():
        _adopt(members[name], reader, fit, sample.class_count)
    if not sample.factors and not columns.keeps_all:
        names = listed(reader.features_[j] for j in columns.ignored)
        warn(f"Ignoring {names}: constant, so without information.", IgnoredColumnWarning)
    return {name: Tried(member, held_out[name][places]) for name, member in members.items()}


def _adopt(member: Any, reader: Learner, fit: Fit, class_count: Array) -> None:
    """Leave the member as if it had read the table and made the fit itself."""
    vars(member).update({name: value for name, value in vars(reader).items() if name[-1] == "_"})
    member.formula, member.fit_ = reader.formula, fit
    member._count_classes(class_count)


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
                for name, fit in self._fits(rows[train], calibrated=False):
                    evidence[name][test] = fit.rule(equal).log_proba(rows.X[test])
        return evidence

    def final_fits(self, rows: Rows) -> dict[str, Fit]:
        return dict(self._fits(rows, calibrated=True))

    def _fits(self, rows: Rows, calibrated: bool) -> Iterator[tuple[str, Fit]]:
        raw, warped = completed(rows), completed(self.warp.rows(rows))
        options = Options(rows.class_count / rows.class_count.sum())
        for name, member in self.members.items():
            model = member._model()
            if not isinstance(model, Warped):
                # The moments of a class with few rows are those rows.
                yield name, replace(model.fit(raw, options), moments=None)
                continue
            fit = model.model.fit(warped, options)
            if calibrated and name == REFERENCE and not options.for_scoring:
                fit = replace(fit, calibration=calibrate(model.model, fit, warped, options))
            yield name, in_data_units(fit, self.warp)


def _vague(rows: Rows) -> ConjugatePrior:
    """A prior under which a class borrows nothing from the others, and may be very tight."""
    moments = Moments.of(rows, Structure(pooled=True, shape="diagonal"))
    variances = np.where(moments.total_variance > 0, moments.total_variance, 1)
    return ConjugatePrior(
        mean=moments.grand_mean, mean_strength=0.1, covariance=variances / 10, covariance_strength=1
    )
