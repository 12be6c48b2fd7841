"""What a model must offer, and what it may offer to save refits or to reach PyMC."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np

from genclass.core.arithmetic import picked
from genclass.core.bayes.elliptical_draws import class_coords
from genclass.core.bayes.sampled import SampledPosterior
from genclass.core.columns import Columns
from genclass.core.densities import ClassDensities
from genclass.core.errors import among
from genclass.core.moments import Moments
from genclass.core.rows import Array, Rows, in_own_class
from genclass.core.rule import require_finite
from genclass.core.structure import POOLED_DIAGONAL, Structure
from genclass.core.values import frozen
from genclass.held_out.cross_fit import cross_fit
from genclass.held_out.folds import Folds
from genclass.models.fit import Fit

if TYPE_CHECKING:
    from genclass.mcmc.sampler import Settings

type Inference = Literal["auto", "exact", "gibbs", "nuts"]
# A run of rows, log f_k(x_i | θ_s) as (K, n, S), and the log weights (n, S) that take out row i.
type ImportanceTerm = tuple[slice, Array, Array]


@frozen
class Options:
    """What a fit needs beside its rows."""

    class_prior: Array  # p(y), from the labelled rows unless it is fixed
    concentration: Array | None = None  # the prior counts of p(y), or None if it is fixed
    unlabelled: Array | None = None  # rows (m, d) without a class
    inference: Inference = "auto"
    draws: int = 1000
    chains: int = 4
    seed: int = 0
    labels: tuple[Any, ...] = ()  # these two only name PyMC's dimensions
    features: tuple[str, ...] = ()
    rough: bool = False  # whether the fit is only for a summed score, so that runs may be short

    def nuts(self, **changes: Any) -> "Settings":
        from genclass.mcmc.sampler import Settings

        return replace(Settings(self.draws, self.chains, self.seed), **changes)

    def coords(self, columns: Columns) -> dict[str, Array]:
        return class_coords(self.labels, picked(self.features, columns.kept))


class Model(ABC):
    """A frozen value that fits rows. Every method takes the rows with all their columns."""

    takes_unlabelled: ClassVar[bool] = False

    def check(self) -> None:  # noqa: B027
        """Raise ValueError for a bad setting, before any work is done."""

    @abstractmethod
    def fit(self, rows: Rows, options: Options) -> Fit:
        """The rows are finite floats or NaN, except for a `MomentModel`, which checks its own."""

    def left_out(self, fit: Fit, rows: Rows, options: Options) -> Array | None:
        """log f_k(x_i) fitted without row i, (n, K), or None if only n refits can give it.

        `rows` are those of the fit, without weights. A result row that holds NaN is refitted.
        """
        return None

    def settled(self, fit: Fit) -> "Model":
        """The model for refits, which do not reopen this fit's choice of form."""
        return self


class MomentModel(Model):
    """A model that needs only the class moments, and so can learn batch by batch."""

    structure: Structure

    @abstractmethod
    def estimate(self, moments: Moments, columns: Columns, options: Options) -> Fit:
        """From the moments of the columns in use."""

    def moments(self, rows: Rows) -> Moments:
        if not len(rows):
            return Moments.empty(self.structure, 0, rows.n_features)
        return Moments.of(rows, self.structure)

    def columns(self, moments: Moments) -> Columns:
        return (Columns.independent if self.structure.is_full else Columns.varying)(moments)

    def fit_incomplete(self, rows: Rows, options: Options) -> Fit:
        """Fit where moments do not suffice: a full covariance with missing cells, or no labels."""
        raise NotImplementedError

    def fit(self, rows: Rows, options: Options) -> Fit:
        moments = self.moments(rows)
        if moments.is_finite and options.unlabelled is None:
            return self.fit_moments(moments, options)
        return self.fit_incomplete(as_finite_floats(rows), options)

    def fit_moments(self, moments: Moments, options: Options) -> Fit:
        columns = self.columns(moments)
        with among(columns.kept):
            fit = self.estimate(moments.select(columns.kept), columns, options)
        return replace(fit, moments=moments)


class BayesianModel(Model):
    """A model whose fit has a posterior, and which PyMC can state.

    If the posterior has draws, `left_out` gives only the part that has a closed form, and
    `importance_terms` the rest.
    """

    @property
    def why_not_exact(self) -> str | None:
        """What in the settings rules out an exact posterior, such as "LKJPrior"."""
        return None

    @abstractmethod
    def observe(self, fit: Fit, rows: Rows, options: Options) -> None:
        """Make the priors, and x given y, in the current PyMC model: see `mcmc.labels`."""

    def log_prior(self, fit: Fit, draws: Any, options: Options) -> dict[str, Array]:
        """The log prior density (S,) of each variable of `fit.posterior.sampled`, without p(y)."""
        return {}

    def prior_draws(
        self, fit: Fit, options: Options, rng: np.random.Generator
    ) -> SampledPosterior | None:
        """`options.draws` values of the parameters from their prior; None if that is improper."""
        prior = fit.distribution
        return prior.sampled(options.draws, rng) if hasattr(prior, "sampled") else None

    def importance_terms(self, fit: Fit, rows: Rows, options: Options) -> Iterator[ImportanceTerm]:
        """For each run of rows and each independent factor of the density."""
        if isinstance(draws := fit.posterior, SampledPosterior):
            X = fit.columns.take(rows.X)
            for run in draws.blocks(len(rows)):
                for factor in draws.factors(X[run]):
                    yield run, factor, -in_own_class(factor, rows.codes[run])


@frozen
class Estimated(Model):
    """Any function from rows to class densities. It sees floats, and no constant column."""

    densities: Callable[[Rows], ClassDensities]

    def fit(self, rows: Rows, options: Options) -> Fit:
        columns = Columns.varying(Moments.of(rows, POOLED_DIAGONAL))
        with among(columns.kept):
            return Fit(self.densities(rows.on(columns.kept)), columns)


@frozen
class Given(Model):
    """Densities that are known, so that the rows change nothing."""

    known: Fit

    def fit(self, rows: Rows, options: Options) -> Fit:
        return self.known

    def left_out(self, fit: Fit, rows: Rows, options: Options) -> Array:
        return fit.rule(options.class_prior).log_density(rows.X)


def as_finite_floats(rows: Rows) -> Rows:
    require_finite(rows.X)
    return replace(rows, X=rows.X.astype(float, copy=False))


def refitted_log_density(model: Model, rows: Rows, folds: Folds, options: Options) -> Array:
    """log f_k(x_i), (n, K), from the fit without row i's fold."""
    return cross_fit(
        lambda train: model.fit(rows[train], options).rule(options.class_prior),
        lambda rule, test: rule.log_density(rows.X[test]),
        folds,
        rows.n_classes,
    )
