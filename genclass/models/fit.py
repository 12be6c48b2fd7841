"""What a model has learnt from its rows."""

from dataclasses import field, replace
from functools import cached_property
from typing import Any

import numpy as np

from genclass.core.bayes.convergence import Convergence
from genclass.core.bayes.posterior import Posterior
from genclass.core.columns import Columns
from genclass.core.densities import ClassDensities, Form
from genclass.core.elliptical import Normal
from genclass.core.lazy import Lazy
from genclass.core.moments import Moments
from genclass.core.rows import Array, Rows
from genclass.core.rule import Rule
from genclass.core.typicality.calibration import Calibration
from genclass.core.values import frozen
from genclass.core.warp import Warp
from genclass.core.warped import WarpedDensities


@frozen
class Fit:
    """K class densities, and how they came about. All but `moments` is on the columns in use."""

    densities: ClassDensities  # at the estimates, or the posterior predictive
    columns: Columns
    moments: Moments | None = None  # of all columns, if more rows can be added to them
    chosen: dict[str, Any] = field(default_factory=dict)  # tuning values, such as "shrinkage"
    count: Array | None = None  # each class's rows, if unlabelled ones add to them
    unreduced: Normal | None = None  # the estimates, if `densities` keep only a few directions
    prior: Any = None  # as a user would state it, with the parts that the data chose
    distribution: Any = None  # the same prior as a distribution
    posterior: Posterior | None = None
    run: Convergence | None = None  # if a sampler ran
    calibration: Calibration | Lazy[Calibration | None] | None = None  # of typicality

    @classmethod
    def bayesian(
        cls,
        columns: Columns,
        prior: Any,
        distribution: Any,
        posterior: Posterior,
        run: Convergence | None = None,
    ) -> "Fit":
        """The fit whose densities are the posterior predictive."""
        return cls(
            posterior.predictive(),
            columns,
            prior=prior,
            distribution=distribution,
            posterior=posterior,
            run=run,
        )

    @cached_property
    def estimate(self) -> ClassDensities:
        """The densities at the estimates, or at the posterior means."""
        return self.posterior.at_mean() if self.posterior else self.unreduced or self.densities

    @property
    def normal(self) -> Normal | None:
        """Normal densities with the contours of `estimate`, if those are ellipses."""
        return self.estimate.normal()

    @property
    def form(self) -> Form:
        """What the model assumes."""
        return self.estimate.form(len(self.columns.kept))

    @property
    def parameters(self) -> dict[str, Any]:
        """The estimates or posterior means by name, as `ClassDensities.parameters` gives them."""
        return (self.posterior or self.estimate).parameters() | self.chosen

    @property
    def has_draws(self) -> bool:
        return self.posterior is not None and self.posterior.has_draws

    @property
    def warp(self) -> Warp | None:
        """That of the features, if the model warped them, numbered among all columns."""
        if not isinstance(self.densities, WarpedDensities):
            return None
        return replace(self.densities.warp, columns=self.columns.kept[self.densities.warp.columns])

    @property
    def inner(self) -> "Fit":
        """The fit on the scale on which its assumptions are made: without the warp, if any."""
        if not isinstance(self.densities, WarpedDensities):
            return self
        posterior: Any = self.posterior
        return replace(
            self,
            densities=self.densities.inner,
            posterior=posterior and posterior.inner,
            columns=replace(self.columns, surface=None),
        )

    def warped(self, X: Array) -> Array:
        """Rows as `inner` takes them."""
        return X if (warp := self.warp) is None else warp.forward(self.columns.blanked(X))

    def seen(self, X: Array) -> Array:
        """Rows as the densities of `inner` take them."""
        return self.inner.columns.take(self.warped(X.astype(float, copy=False)))

    def unseen(self, Z: Array) -> Array:
        """Rows that are `seen` as Z."""
        if isinstance(self.densities, WarpedDensities):
            Z = self.densities.warp.inverse(Z)
        X = self.columns.restore(np.nan_to_num(Z))
        if self.columns.surface is not None:  # the columns in use then speak alone
            X[:, self.columns.surface.redundant] = np.nan
        X[:, self.columns.kept] = Z
        return X

    def rule(self, class_prior: Array) -> Rule:
        return Rule(self.densities, class_prior, self.columns)

    def in_use(self, rows: Rows) -> Rows:
        return self.columns.rows(rows)

    @property
    def moments_in_use(self) -> Moments:
        assert self.moments is not None
        return self.moments.select(self.columns.kept)
