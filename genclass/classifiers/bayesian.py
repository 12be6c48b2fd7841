"""The Bayesian form: intervals, and the posterior for ArviZ and PyMC."""

from dataclasses import replace
from operator import attrgetter
from typing import TYPE_CHECKING, Any, ClassVar, get_args

import numpy as np
import pandas as pd
from sklearn.utils.metaestimators import available_if

from genclass.classifiers.base import GenerativeClassifier
from genclass.classifiers.classifier import Seed, with_parameters
from genclass.classifiers.labelled_priors import by_position
from genclass.classifiers.parameters import FromFit, levels_in_use
from genclass.core.arithmetic import first_value
from genclass.core.bayes.conjugate import NormalInverseWishart
from genclass.core.bayes.earlier import Earlier
from genclass.core.bayes.intervals import ProbabilityDraws
from genclass.core.bayes.priors import checked_array
from genclass.core.bayes.sampled import SampledPosterior
from genclass.core.checks import check_choice, check_draws
from genclass.core.errors import listed
from genclass.core.plug_in.discriminants import Boundary, crossings_of_two
from genclass.core.rows import Array, Rows, has_gaps
from genclass.core.rule import require_finite
from genclass.core.seeds import new_seed, stream
from genclass.core.values import field_values
from genclass.models.fit import Fit
from genclass.models.model import BayesianModel, Inference, Options
from genclass.tables.labelled import Labelled
from genclass.tables.labels import ClassPrior, encode_labels, positions, require_counts
from genclass.tables.schema import Table

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr

_PRIOR_DRAWS = 500  # as in PyMC


@with_parameters
class BayesianClassifier(GenerativeClassifier):
    """Class densities with their parameters integrated out.

    Attributes
    ----------
    prior_ : prior object
        The prior that was used, with the parts that were chosen from the data.
    posterior_ : object
        The posterior of the densities' parameters, on the columns in use. If it is exact, that of
        a normal model can be the `prior` of the next study.
    inference_ : "exact", "gibbs" or "nuts"
        How it was computed.
    convergence_ : Convergence
        After sampling only: the largest `r_hat`, the lowest `ess`, `divergences` and `problems`.
    concentration_ : array of shape (K,), or None
        The Dirichlet posterior of p(y), unless that is fixed.
    seed_ : int
        The seed of every draw from this fit.
    """

    prior: Any = None
    class_prior: ClassPrior = None
    inference: Inference = "auto"
    draws: int = 1000
    chains: int = 4
    random_state: Seed = None
    warp: str | None = None
    formula: str | None = None

    plug_in_form: ClassVar[type[GenerativeClassifier]]

    prior_ = FromFit(attrgetter("fit_.prior"))
    inference_ = FromFit(lambda model: model.fit_.run.method if model.fit_.run else "exact")
    convergence_ = FromFit(attrgetter("fit_.run"))

    def _model(self) -> BayesianModel:
        raise NotImplementedError

    # Fitting

    @property
    def needs_sampling(self) -> bool:
        """Whether the parameters call for a sampler. Missing values may do so too."""
        return self.inference in ("gibbs", "nuts") or self._model().why_not_exact is not None

    def options(self, unlabelled: Array | None = None) -> Options:
        return replace(
            super().options(unlabelled),
            inference=self.inference,
            draws=int(self.draws),
            chains=int(self.chains),
            seed=self.seed_,
            labels=tuple(self.labels),
            features=self.features_,
        )

    def _check_parameters(self) -> None:
        check_choice("inference", self.inference, *get_args(Inference.__value__))
        check_draws(self)
        super()._check_parameters()
        if self.inference == "exact" and (cause := self._model().why_not_exact):
            raise ValueError(
                f"inference='exact' needs a conjugate posterior, which {cause} does not have. Use "
                "inference='auto'."
            )

    def _note(self, table: Labelled) -> None:
        super()._note(table)
        if not self.rough:  # whose equal rows may have been merged
            require_counts(self.weighting_)

    def _prior(self) -> Any:
        """`prior`, with its labelled parts in the order of the classes and features."""
        if not hasattr(self, "classes_"):
            return self.prior
        return by_position(self.prior, self.labels, self.features_)

    def _prior_counts(self) -> Array | None:
        if self.class_prior is not None:
            return None
        stated = getattr(self._prior(), "concentration", None)
        K = self.n_classes
        stated = 1.0 if stated is None else stated
        return np.full(K, checked_array("concentration", stated, [(), (K,)], positive=True))

    def _coded(self, table: Labelled, matrix: Array) -> tuple[Array, Rows]:
        if not isinstance(self.prior, Earlier):
            return super()._coded(table, matrix)
        known = encode_labels(list(self.prior.labels))[0]  # this study may lack some
        codes = table.codes_among(known)
        return known, replace(table.as_rows(matrix), codes=codes, n_classes=len(known))

    def _count_classes(self, count: Array) -> None:
        if not hasattr(self, "seed_"):
            self.seed_ = new_seed(self.random_state)
        if isinstance(self.prior, Earlier):  # to which one class is enough
            self.class_count_ = count
            self._fit_class_prior(count)
        else:
            super()._count_classes(count)

    def _fit_class_prior(self, count: Array) -> None:
        prior = self._prior_counts()
        self.concentration_: Array | None = None if prior is None else prior + count
        super()._fit_class_prior(count if prior is None else prior + count)

    # Intervals

    has_intervals = True

    def probability_draws(
        self, X: Table, class_prior: ClassPrior = None
    ) -> tuple[ProbabilityDraws, Array]:
        rule = self.rule(class_prior)
        matrix = self._finite(self.design_matrix(X))
        concentration = self.concentration_ if class_prior is None else None
        n_draws = self.n_draws
        return ProbabilityDraws(rule, self._posterior, concentration, n_draws, self.seed_), matrix

    # The posterior in other forms

    @property
    def _posterior(self) -> Any:
        self._require_fitted()
        return self.fit_.posterior

    @property
    def posterior_(self) -> Any:
        if type(posterior := self._posterior) is not NormalInverseWishart:
            return posterior
        parts = field_values(posterior).values()
        names = tuple(self.labels), self.features_
        return Earlier(*parts, self.concentration_, *names, self.columns_)  # type: ignore[call-arg]

    def sampled(self, columns: Array | None = None) -> SampledPosterior:
        """The posterior as draws, for all the columns in use or some of them."""
        posterior = self._posterior if columns is None else self._posterior.marginal(columns)
        return posterior.sampled(self.n_draws, stream(self.seed_, 2))

    def prior_draws(self) -> SampledPosterior | None:
        """The densities' parameters as drawn from their prior; None if that is improper."""
        options = replace(self.options(), draws=_PRIOR_DRAWS)
        return self._model().prior_draws(self.fit_, options, stream(self.seed_, 3))

    def class_prior_draws(self, count: int, class_prior: ClassPrior = None) -> Array:
        """Posterior draws of p(y), (count, K); all alike if it is fixed or stated."""
        if self.concentration_ is None or class_prior is not None:
            return np.tile(self._checked_prior(class_prior), (count, 1))
        return stream(self.seed_, 1).dirichlet(self.concentration_, count)

    def log_prior(self, sampled: SampledPosterior) -> dict[str, Array]:
        """The log prior density (S,) of each variable of those draws, without p(y)."""
        return self._model().log_prior(self.fit_, sampled, self.options())

    def density_draws(self, feature: str, values: Any) -> "xr.DataArray":
        """Posterior draws of one feature's class densities, over (chain, draw, value, label).

        Their quantiles are pointwise bands, and their mean is the predictive density.
        """
        import xarray as xr

        self._require_fitted()
        if feature not in (in_use := self.terms):
            raise ValueError(f"{feature!r} is not among the features in use, {listed(in_use)}.")
        values = pd.Series(values)
        x = replace(self.schema_, features=(feature,)).matrix(values.to_frame(feature), feature)
        require_finite(x := x.astype(float))
        (factor,) = self.sampled(np.array([in_use.index(feature)])).factors(x)
        draws = np.exp(factor.T).reshape(self.chains, -1, len(x), self.n_classes)
        coords = {"value": values.to_numpy(), "label": self.classes_}
        return xr.DataArray(draws, coords, ("chain", "draw", *coords), "density")

    def plug_in(self) -> GenerativeClassifier:
        """The plug-in classifier at the posterior means.

        It has the prior's shrinkage but ignores the uncertainty, so it separates the gain from
        shrinking from the gain from integrating. Fitting it again gives the ordinary plug-in.
        """
        self._require_fitted()
        twin = self.plug_in_form()
        own = self.get_params(deep=False)
        twin.set_params(**{name: own[name] for name in twin.get_params().keys() & own})
        return twin.with_fit(Fit(self.fit_.estimate, self.columns_, chosen=self.fit_.chosen), self)

    @available_if(lambda self: hasattr(self.plug_in_form, "boundary"))
    def boundary(self, a: Any, b: Any, *, class_prior: ClassPrior = None) -> Boundary:
        """Where the classes labelled a and b are equally probable, at the posterior means.

        With one feature, the result also has posterior `draws` of its `points`, and their
        `interval`.

        Examples
        --------
        >>> import genclass as gc
        >>> data = gc.datasets.two_normals()
        >>> model = gc.BayesianLDA(random_state=0).fit(data[["x"]], data["class"])
        >>> model.boundary(*model.classes_).interval().round(1)
        array([[0.1],
               [0.6]])
        """
        from genclass.classifiers.datatree import by_chain

        twin: Any = self.plug_in()
        result = twin.boundary(a, b, class_prior=class_prior)
        if result.points is None:
            return result
        pair = positions([a, b], self.classes_)
        draws: Any = self.sampled()
        variances = np.broadcast_to(
            draws.covariances.reshape(draws.n_draws, -1), draws.means.shape[:2]
        )
        shares = self.class_prior_draws(draws.n_draws, class_prior)
        found = crossings_of_two(draws.means[:, pair, 0], variances[:, pair], shares[:, pair])
        # A draw's point is the one at which the same class takes over. A line has just one.
        rises = (2 * result.quadratic.item() * result.points + result.linear > 0).astype(int)
        found = np.fmax(*found.T)[:, None] if self.fit_.form.pooled else found[:, rises]
        return replace(result, draws=by_chain({"x": (("point",), found)}, self.chains, {})["x"])

    def to_pymc(self, X: Table, y: Any = None, *, unlabelled: Table = None) -> "pm.Model":
        """The PyMC model of these rows, with the fitted prior, ready to extend or sample.

        It draws `y` and then `x` given `y`. They observe the `pm.Data` "codes" and "features".
        In naive Bayes, the dimension "feature" and the variable "x" cover the normal columns.
        `unlabelled` rows, if the fit had them, are observed as "x_unlabelled".
        """
        return self._pymc_model(self._unweighted_rows(X, y), unlabelled)

    def _pymc_model(self, rows: Rows, unlabelled: Table) -> "pm.Model":
        from genclass.mcmc.labels import model_of_labels

        options = self.options(self._unlabelled_matrix(unlabelled))
        coords = self._coords(len(rows))
        seen = pd.DataFrame(self.fit_.seen(rows.X), columns=coords["feature"])
        normal = coords.pop("normal_feature", coords["feature"])
        coords["other_feature"] = coords["feature"] = normal
        tables = {
            f"{self._altered(rows)}{dim}s": (dim, seen[names].to_numpy())
            for dim, names in coords.items()
            if dim.endswith("feature") and dim != "other_feature"
        }
        shares = self.class_prior_, options.concentration
        with model_of_labels(rows.codes, tables, *shares, coords) as model:
            self._model().observe(self.fit_, rows, options)
        return model

    def _altered(self, rows: Rows) -> str:
        """A prefix for the name of features that are not simply the table's numeric columns."""
        has_text = any(
            levels != [0, 1] for name, levels in self.levels_.items() if name not in self.columns
        )
        if has_text or not set(self.features_) <= set(self._inputs):
            return "coded_"
        if self.fit_.warp is not None and len(self.fit_.warp.columns):
            return "warped_"
        return "incomplete_" if has_gaps(self.columns_.take(rows.X)) else ""

    def to_datatree(self, X: Table = None, y: Any = None) -> "xr.DataTree":
        """The posterior for ArviZ, in the data's units and named by label and feature.

        With the training data it also has `observed_data`, `log_prior`, `log_likelihood` and
        `posterior_predictive`, and under a proper prior `prior` and `prior_predictive`. As in PyMC,
        a replicate draws y, and then x given that y. A fixed p(y) stands in `constant_data`, and
        ignored columns are left out.
        """
        import xarray as xr

        from genclass.classifiers.datatree import Groups, sample_stats

        sampled = self.sampled()
        rng = stream(self.seed_, 1)
        rows = None if X is None else self.fit_.in_use(self._unweighted_rows(X, y))
        coords = self._coords(len(rows or ()))

        def with_shares(draws: SampledPosterior, counts: Array | None, chains: int) -> Groups:
            pi = self.class_prior_ if counts is None else rng.dirichlet(counts, draws.n_draws)
            return Groups(draws, pi, chains, coords)

        stats = self.fit_.run.stats if self.fit_.run and self.fit_.has_draws else {}
        chains = len(first_value(stats)) if stats else self.chains
        posterior = with_shares(sampled, self.concentration_, chains)
        tree = {"posterior": posterior.parameters()} | posterior.constants()
        if stats:
            tree["sample_stats"] = sample_stats(stats)
        if rows is not None:
            tree |= posterior.data(rows)
            tree["posterior_predictive"] = posterior.predictive(rng)
            tree["log_prior"] = posterior.log_prior(self.log_prior(sampled), self._prior_counts())
            if (draws := self.prior_draws()) is not None:
                prior = with_shares(draws, self._prior_counts(), 1)
                tree |= {"prior": prior.parameters(), "prior_predictive": prior.predictive(rng)}
        return xr.DataTree.from_dict(tree)

    def _unweighted_rows(self, X: Table, y: Any) -> Rows:
        rows = self.rows(X, y)
        are_repeated = self.weighting_ == "whole" and (rows.class_count == self.class_count_).all()
        if self.weighting_ and not are_repeated:
            raise ValueError(
                "This model was fitted with weights, but PyMC and ArviZ would count each row "
                "once. With whole weights, pass the repeated rows: X.loc[X.index.repeat(weights)]."
            )
        return rows

    def _coords(self, n_rows: int = 0) -> dict[str, Array]:
        coords = self.options().coords(self.columns_)
        form = self.fit_.form
        if len(kinds := set(form.kinds)) > 1:  # each kind of column then has its own dimension
            names = coords["feature"]
            coords |= {f"{k}_feature": names[form.columns(k)] for k in kinds}
        if levels := [f"{name}={level}" for name, level in levels_in_use(self)]:
            coords["level"] = np.array(levels)
        return coords | {"row": np.arange(n_rows)}
