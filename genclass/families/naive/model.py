"""Naive Bayes: a product of models, one for the columns of each kind."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np

from genclass.core.arithmetic import keyed
from genclass.core.bayes.convergence import Convergence
from genclass.core.bayes.earlier import Earlier
from genclass.core.columns import Columns
from genclass.core.errors import among
from genclass.core.rows import Array, Rows
from genclass.core.rule import require_finite
from genclass.core.values import frozen
from genclass.families.naive.discrete.model import BayesianCounts, BayesianLevels, Counts, Levels
from genclass.families.naive.kernel.bandwidths import Bandwidth
from genclass.families.naive.kernel.model import Kernels, Splines
from genclass.families.naive.product import ProductDensities, ProductDraws, ProductPosterior
from genclass.families.naive.tallied import KINDS, NAIVE, TalliedMoments, columns_of
from genclass.families.normal.bayesian_model import BayesianNormal
from genclass.families.normal.model import NormalModel
from genclass.models.checks import require_rows
from genclass.models.fit import Fit
from genclass.models.model import BayesianModel, ImportanceTerm, MomentModel, Options


@frozen
class Product(MomentModel):
    """f_k(x) = Π over the kinds of column of that kind's density."""

    models: dict[str, Any]  # by kind
    # Of each column. One of kind "numeric" is categorical if it holds only 0 and 1, else normal.
    kinds: tuple[str, ...]

    structure = NAIVE

    @classmethod
    def plug_in(
        cls, kinds: tuple[str, ...], bandwidth: Bandwidth, smoothing: float = 1, ddof: float = 1
    ) -> Self:
        models = NormalModel(NAIVE, ddof), Kernels(bandwidth), Levels(smoothing), Counts()
        return cls(keyed(KINDS, models), kinds)

    def check(self) -> None:
        for model in self.models.values():
            model.check()

    def moments(self, rows: Rows) -> TalliedMoments:
        moments = TalliedMoments.of_rows(rows, self.kinds)
        if len(rows) and not moments.is_finite:
            require_finite(rows.X)
        return moments

    def estimate(self, moments: Any, columns: Columns, options: Options) -> Fit:
        require_rows(moments, options.class_prior)
        parts = self._estimates(moments, columns, options)
        densities = {kind: part.densities for kind, part in parts.items()}
        return Fit(ProductDensities(moments.settled_kinds, densities), columns)

    def left_out(self, fit: Fit, rows: Rows, options: Options) -> Array | None:
        parts = [model.left_out(part, rows, options) for _, model, part in self._parts(fit)]
        return None if any(part is None for part in parts) else np.sum(parts, axis=0)

    def settled(self, fit: Any) -> Self:
        return replace(self, kinds=fit.moments.settled_kinds)

    def _estimates(self, moments: Any, columns: Columns, options: Options) -> dict[str, Fit]:
        parts = {}
        for kind in KINDS:
            if len(own := columns_of(kind, moments.settled_kinds)):
                with among(own):
                    kept = replace(columns, kept=columns.kept[own])
                    parts[kind] = self.models[kind].estimate(moments.select(own), kept, options)
        return parts

    def _parts(self, fit: Any) -> Iterator[tuple[str, Any, Fit]]:
        """Each kind in use, with its model and its share of the fit."""
        for kind, densities in fit.densities.parts.items():
            columns = replace(fit.columns, kept=fit.columns.kept[fit.densities.columns(kind)])
            yield kind, self.models[kind], Fit(densities, columns, fit.moments)


@frozen
class BayesianProduct(Product, BayesianModel):
    """Each kind of column has its own prior, and so its own posterior."""

    @classmethod
    def of(cls, kinds: tuple[str, ...], prior: Any, roughness: float, smoothing: float = 1) -> Self:
        splines = Splines(roughness, prior if "kernel" in kinds else None)
        models = BayesianNormal(NAIVE, prior), splines, BayesianLevels(smoothing), BayesianCounts()
        return cls(keyed(KINDS, models), kinds)

    def check(self) -> None:
        if isinstance(self.models["normal"].prior, Earlier):
            raise ValueError(
                "Only the normal models take a posterior as their prior. To add a study to this "
                "model, call partial_fit."
            )
        super().check()

    @property
    def why_not_exact(self) -> str | None:
        kinds = {"normal", *self.kinds}
        causes = (model.why_not_exact for kind, model in self.models.items() if kind in kinds)
        return next(filter(None, causes), None)

    def estimate(self, moments: Any, columns: Columns, options: Options) -> Fit:
        parts = self._estimates(moments, columns, options)
        kinds = moments.settled_kinds

        def each(name: str) -> dict[str, Any]:
            return {kind: getattr(part, name) for kind, part in parts.items()}

        return Fit(
            ProductDensities(kinds, each("densities")),
            columns,
            prior=each("prior"),
            distribution=each("distribution"),
            posterior=ProductPosterior(kinds, each("posterior")),
            run=_together([run for run in each("run").values() if run]),
        )

    def importance_terms(self, fit: Fit, rows: Rows, options: Options) -> Iterator[ImportanceTerm]:
        for _, model, part in self._parts(fit):
            if part.run:
                yield from model.importance_terms(part, rows, options)

    def log_prior(self, fit: Fit, draws: Any, options: Options) -> dict[str, Array]:
        terms = (
            m.log_prior(part, draws.parts[kind], options) for kind, m, part in self._parts(fit)
        )
        return {name: values for part in terms for name, values in part.items()}

    def prior_draws(self, fit: Any, options: Options, rng: np.random.Generator) -> Any:
        parts = {kind: m.prior_draws(part, options, rng) for kind, m, part in self._parts(fit)}
        return None if None in parts.values() else ProductDraws(fit.posterior.kinds, parts)

    def observe(self, fit: Any, rows: Rows, options: Options) -> None:
        for kind, model, part in self._parts(fit):
            if kind != "normal":
                model = replace(model, dimension=fit.posterior.dimension("feature", kind))
            model.observe(part, rows, options)

    def _parts(self, fit: Any) -> Iterator[tuple[str, Any, Fit]]:
        for kind, model, part in super()._parts(fit):
            prior = {"prior": fit.prior[kind], "distribution": fit.distribution[kind]}
            # A conjugate part leaves rows out by its formula, even where NUTS has sampled it.
            run = fit.run if model.why_not_exact else None
            yield kind, model, replace(part, posterior=fit.posterior.parts[kind], run=run, **prior)


def _together(runs: list[Convergence]) -> Convergence | None:
    """Independent runs as one: their energies add, and any one's divergence counts."""
    if not runs:
        return None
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
