"""The Bayesian form of naive Bayes on columns of several kinds."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from genclass.classifiers.base import GenerativeClassifier
from genclass.classifiers.bayesian import BayesianClassifier
from genclass.classifiers.naive import NaiveBayes, check_number
from genclass.classifiers.naive_parts import PARTS, Part
from genclass.classifiers.normal import BayesianGaussianNB
from genclass.core.bayes.convergence import Convergence
from genclass.core.bayes.priors import ConjugatePrior
from genclass.core.bayes.sampled import SampledPosterior
from genclass.core.errors import listed
from genclass.core.moments import Moments
from genclass.core.naive.by_kind import on_columns
from genclass.core.naive.product import (
    Product,
    ProductDraws,
    ProductPosterior,
    WeightedProductPosterior,
)
from genclass.core.naive.tallied import TalliedMoments
from genclass.core.rows import Array, Rows
from genclass.core.rule import require_finite
from genclass.tables.schema import Table

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr


class NaivePosterior(BayesianClassifier, NaiveBayes):
    """Each kind of column has its own prior, and so its own posterior."""

    smoothing: float = 1.0
    roughness: float
    posterior_: ProductPosterior
    laws_: dict[str, Any]  # each kind's prior as a distribution

    # Fitting

    def _check_parameters(self) -> None:
        BayesianGaussianNB(prior=self.prior)._check_parameters()
        super()._check_parameters()
        check_number("smoothing", self.smoothing)
        check_number("roughness", self.roughness)
        if self._has_kernel_columns() and not isinstance(self.prior, ConjugatePrior | None):
            raise ValueError(
                f"With kernel columns, prior must be None or a ConjugatePrior, not {self.prior!r}. "
                "For another, change the model from to_pymc."
            )

    def _has_kernel_columns(self) -> bool:
        stated = self.densities
        return "kernel" in list(stated.values() if isinstance(stated, Mapping) else [str(stated)])

    def _why_not_conjugate(self) -> str | None:
        if self._has_kernel_columns():
            return "a kernel density"
        return BayesianGaussianNB(prior=self.prior)._why_not_conjugate()

    def _part(self, kind: str) -> Part:
        return PARTS[kind](self, replace(self.columns_, kept=self._columns_of(kind)))

    def _densities_from(self, moments: Moments) -> Product:
        assert isinstance(moments, TalliedMoments)
        self.prior_, self.laws_, parts, runs = {}, {}, {}, []
        for kind, columns in moments.by_kind().items():
            with self._naming_errors_in(kind):
                fit = self._part(kind).fit(columns)
            self.prior_[kind], self.laws_[kind], parts[kind] = fit.prior, fit.law, fit.posterior
            runs += [fit.convergence] if fit.convergence else []
        self.inference_ = "nuts" if runs else "exact"
        if runs:
            self.convergence_ = _together(runs)
        self.posterior_ = (WeightedProductPosterior if runs else ProductPosterior)(
            moments.kinds, parts
        )
        return self.posterior_.predictive()

    # Leaving a row out

    def _left_out_part(self, kind: str, rows: Rows, moments: TalliedMoments) -> Array:
        return self._part(kind).left_out(rows, moments)

    def _left_out_exactly(self, rows: Rows) -> Array:
        return np.sum([self._left_out_part(*part) for part in self._by_kind(rows)], axis=0)

    def _left_out_terms(self, rows: Rows, run: slice) -> Iterator[tuple[Array, Array]]:
        for kind in self.posterior_.parts:
            columns = on_columns(rows, self.posterior_.columns(kind))
            yield from self._part(kind).left_out_terms(columns, run)

    # The posterior in other forms

    def _estimates(self) -> Mapping[str, Any]:
        return self.posterior_.at_mean().parts

    @property
    def roughness_(self) -> Array:
        return self._per_feature("kernel", lambda _: self._kernel_draws.roughness.mean(axis=-1))

    @property
    def _kernel_draws(self) -> Any:
        return self.posterior_.parts["kernel"]

    def density_draws(self, feature: str, values: Any) -> "xr.DataArray":
        """Posterior draws of one feature's class densities, over (chain, draw, value, label).

        Their quantiles are pointwise bands, and their mean is the predictive density.
        """
        import xarray as xr

        self._require_fitted()
        in_use = [self.features_[j] for j in self.columns_.kept]
        if feature not in in_use:
            raise ValueError(f"{feature!r} is not among the features in use, {listed(in_use)}.")
        values = pd.Series(values)
        x = replace(self.schema_, features=(feature,)).matrix(values.to_frame(feature), feature)
        require_finite(x := x.astype(float))
        (factor,) = self._sampled().marginal(np.array([in_use.index(feature)])).factors(x)
        draws = np.exp(factor.T).reshape(self.chains, self.draws, len(x), -1)
        coords = {"value": values.to_numpy(), "label": self.classes_}
        return xr.DataArray(draws, coords, ("chain", "draw", *coords), "density")

    def _sampled(self) -> ProductDraws:
        parts = {
            kind: part if isinstance(part, SampledPosterior) else self._part(kind).draws()
            for kind, part in self.posterior_.parts.items()
        }
        return ProductDraws(self.posterior_.kinds, parts)

    def _log_prior(self, sampled: Any) -> dict[str, Array]:
        terms = (self._part(kind).log_prior(draws) for kind, draws in sampled.parts.items())
        return {name: values for part in terms for name, values in part.items()}

    def to_pymc(self, X: Table, y: Any = None) -> "pm.Model":
        """The PyMC model of these rows, with the fitted prior, ready to extend or sample.

        Its dimension "feature" and its variable "x" cover the normal columns, if there are any.
        """
        from genclass.mcmc.labels import model_of_labels

        rows = self.used_rows(X, y)
        coords = self._coords(len(rows))
        coords["feature"] = coords.pop("normal_feature", coords["feature"])
        coords["other_feature"] = coords["feature"]
        with model_of_labels(rows.codes, self.class_prior_, self._prior_counts(), coords) as model:
            for kind in self.posterior_.parts:
                self._part(kind).observe(on_columns(rows, self.posterior_.columns(kind)))
        return model

    def _coords(self, n_rows: int = 0) -> dict[str, Array]:
        coords = super()._coords(n_rows)
        names = {kind: self._part(kind).features for kind in self.posterior_.parts}
        levels = self.schema_.levels
        pairs = [f"{n}={level}" for n in names.pop("categorical", ()) for level in levels[n]]
        coords |= {self.posterior_.dimension("feature", k): np.array(n) for k, n in names.items()}
        return coords | ({"level": np.array(pairs)} if pairs else {})

    def _plug_in(self) -> GenerativeClassifier:
        from genclass.classifiers.kernel import KernelNB
        from genclass.classifiers.mixed import MixedNB

        is_mixed = "densities" in self.get_params()
        twin = (
            MixedNB(densities=self.densities, smoothing=self.smoothing) if is_mixed else KernelNB()
        )
        twin.kinds_, twin.densities_ = self.kinds_, self.posterior_.at_mean()
        return twin


def _together(runs: list[Convergence]) -> Convergence:
    """Independent runs as one: their energies add, and any one's divergence counts."""
    stats = {name: np.array([run.stats[name] for run in runs]) for name in runs[0].stats}
    reductions: dict[str, Any] = dict.fromkeys(["energy", "lp", "n_steps"], np.sum)
    reductions |= dict.fromkeys(["step_size", "acceptance_rate"], np.min)
    stats = {name: reductions.get(name, np.max)(values, axis=0) for name, values in stats.items()}
    return Convergence(
        float(np.max([run.r_hat for run in runs])),
        float(np.min([run.ess for run in runs])),
        int(stats["diverging"].sum()),
        sum(run.seconds for run in runs),
        stats,
    )
