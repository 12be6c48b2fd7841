"""The way back from PyMC: a classifier whose posterior was sampled elsewhere."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from genclass.classifiers import catalogue, parameters
from genclass.classifiers.base import GenerativeClassifier
from genclass.classifiers.bayesian import BayesianClassifier
from genclass.classifiers.parameters import FromFit, named
from genclass.core.bayes.convergence import Convergence, mixing
from genclass.core.bayes.elliptical_draws import EllipticalDraws, as_draws, class_coords, cov_dims
from genclass.core.bayes.posterior import matching_dirichlet
from genclass.core.errors import lacking, listed, type_name
from genclass.core.rows import Array, Rows
from genclass.core.seeds import stream
from genclass.core.structure import Structure
from genclass.evaluation.refitting import HeldOut
from genclass.models.fit import Fit
from genclass.models.model import BayesianModel, Options
from genclass.models.warped import in_data_units
from genclass.tables.labelled import Labelled
from genclass.tables.labels import ClassPrior

if TYPE_CHECKING:
    import xarray as xr

    from genclass.imported.tree_reader import TreeReader


class _Unknown(BayesianModel):
    """A model of which only the draws are known."""

    def check(self) -> NoReturn:
        raise ValueError(
            "This classifier holds the draws of a PyMC model, so genclass cannot fit it again. "
            "Sample that model on the new rows, and call from_datatree on the result."
        )

    def fit(self, rows: Rows, options: Options) -> Fit:
        self.check()

    def left_out(self, fit: Fit, rows: Rows, options: Options) -> Array:
        return np.zeros((len(rows), rows.n_classes))  # importance sampling does all

    def observe(self, fit: Fit, rows: Rows, options: Options) -> None:
        raise ValueError("This classifier holds the draws of a PyMC model, but not that model.")


class ImportedPosterior(BayesianClassifier):
    """What `from_datatree` returns: a Bayesian classifier that cannot be fitted again.

    Attributes
    ----------
    log_likelihood_ : xarray.DataArray over (sample, row) or (sample, group), or None
        The tree's log likelihood, by which `compare` scores the classifier.
    class_prior_draws_ : array of shape (S, K), or None
        The tree's draws of p(y).
    """

    prior, inference, random_state, warp = None, "nuts", None, None

    family_: str
    class_prior_draws_: Array | None
    log_likelihood_draws_: Array | None
    groups_: Array | None
    dof_ = named("dof")
    scale_ = FromFit(parameters.scale)

    def __init__(
        self,
        *,
        class_prior: ClassPrior = None,
        draws: int = 1000,
        chains: int = 4,
        formula: str | None = None,
    ) -> None:
        self.class_prior = class_prior
        self.draws = draws
        self.chains = chains
        self.formula = formula

    def _model(self) -> BayesianModel:
        return _Unknown()

    def held_out(self, table: Labelled, most_refits: float) -> HeldOut:
        """By PSIS, since it cannot be refitted."""
        from genclass.imported.held_out import imported_held_out  # it loads ArviZ

        if not self.__sklearn_is_fitted__():  # a clone has lost the draws
            self._model().check()
        return imported_held_out(self, table.X, table.stated_groups, table.groups)

    @property
    def plug_in_form(self) -> type[GenerativeClassifier]:  # type: ignore[override]
        return catalogue.classifiers()[self.family_]

    @property
    def log_likelihood_(self) -> "xr.DataArray | None":
        import xarray as xr

        if self.log_likelihood_draws_ is None:
            return None
        if self.groups_ is None:
            return xr.DataArray(self.log_likelihood_draws_, dims=("sample", "row"))
        return xr.DataArray(
            self.log_likelihood_draws_, {"group": self.groups_}, ("sample", "group")
        )


def from_datatree(
    tree: "xr.DataTree",
    like: GenerativeClassifier,
    *,
    log_likelihood: str | Sequence[str] | None = None,
    ignore: str | Sequence[str] = (),
) -> ImportedPosterior:
    """A fitted classifier whose posterior is the draws of a PyMC model of one's own.

    It predicts, gives intervals, plots and saves like any Bayesian classifier, and warns if the
    chains have not converged. `compare` scores it by importance sampling, without refits.

    Parameters
    ----------
    tree : xarray.DataTree
        The result of `pm.sample`. Its posterior needs `mu` and `cov`, shaped as in
        ``like.to_datatree()``, and `dof` or `weight` if that has them. They must describe a new
        row: if the model has effects for groups, `cov` includes the variance between groups.
        Axes with labels may be in any order. Without `pi`, p(y) is that of `like`.
    like : fitted classifier
        A normal, Student or mixture model, which supplies the labels, the features, any formula or
        warp, and the structure of `cov`.
    log_likelihood : str or list of str, optional
        The variables of the tree's log likelihood to add up for `compare`. By default all of them,
        or only those that are given for each group, along a dimension such as "group".
    ignore : str or list of str, optional
        Further variables of the posterior that a new row's density does not need, given `mu` and
        `cov`. Any other is an error, since it would be lost: use `PyMCClassifier` then.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> exact = gc.BayesianLDA(formula="Species ~ .", random_state=0).fit(iris)
    >>> tree = exact.to_datatree()  # or pm.sample(model=exact.to_pymc(iris))
    >>> gc.from_datatree(tree, like=exact).score(iris)
    0.98
    """
    from genclass.imported.tree_reader import TreeReader

    family = _family(like)
    fit = like.fit_.inner
    warp = like.fit_.warp
    coords = class_coords(like.classes_, like.terms)
    coords["subclass"] = np.arange(np.sum(getattr(fit.estimate, "subclasses", 0)))
    reader = TreeReader(tree, coords)
    posterior = _posterior(reader, like, fit)
    known = {"pi", *posterior.variables(), *([ignore] if isinstance(ignore, str) else ignore)}
    if fit.posterior:
        known |= fit.posterior.sampled(2, stream(0)).variables().keys()
    if lost := lacking(map(str, tree["posterior"].data_vars), known):
        raise ValueError(
            f"The tree's posterior has {listed(lost)}, which a {type_name(like)} would lose. "
            "Give the model to PyMCClassifier, which keeps every parameter. If mu and cov alone "
            f"describe a new row, pass ignore={lost!r}."
        )

    chains, draws = reader.shape
    run = _checked(posterior, reader.divergences())
    fit = Fit.bayesian(fit.columns, "that of the PyMC model", None, posterior, run)
    model = ImportedPosterior(draws=draws, chains=chains)
    model.with_fit(in_data_units(fit, warp), like)
    model.family_ = family
    model.seed_ = getattr(like, "seed_", 0)
    _read_class_prior(model, reader, like)
    model.log_likelihood_draws_, model.groups_ = reader.log_likelihood(
        log_likelihood, like.class_count_.sum()
    )
    return model


def _family(like: Any) -> str:
    if isinstance(like, GenerativeClassifier):
        like._require_fitted()
        own = getattr(like, "plug_in_form", type(like))
        kinds = set(like.fit_.form.kinds)
        for family in catalogue.FAMILIES:
            if family.plug_in is own and kinds in ({"normal"}, {"student"}, {"mixture"}):
                return family.name
    raise ValueError(
        "`like` must be a fitted classifier whose classes are normal, Student or mixtures of "
        f"normals, such as BayesianLDA, and this {type_name(like)} is not."
    )


def _posterior(reader: "TreeReader", like: Any, fit: Fit) -> EllipticalDraws:
    structure = Structure(fit.form.pooled, fit.form.shape)
    kind = fit.form.kinds[0]
    means = reader.draws("mu", ("subclass" if kind == "mixture" else "class_label", "feature"))
    cov = reader.covariances(cov_dims(structure))
    draws = as_draws(structure, means, cov, {})
    if kind == "mixture":
        subclasses = fit.estimate.subclasses  # type: ignore[attr-defined]
        weights = _shares("weight", reader.draws("weight", ("subclass",)), subclasses)
        draws = replace(draws, subclasses=subclasses, weights=weights)
    if kind == "student":
        is_known = like.get_params().get("dof") and not reader.has("dof")
        dof = np.full(len(means), float(like.dof)) if is_known else reader.draws("dof", ())
        if dof.min() <= 0:
            raise ValueError("The tree's 'dof' must be positive.")
        draws = replace(draws, dof=dof, others={} if is_known else {"dof": ((), dof)})
    return replace(draws, tied=True)


def _read_class_prior(model: ImportedPosterior, reader: "TreeReader", like: Any) -> None:
    model.concentration_ = model.class_prior_draws_ = None
    if reader.has("pi"):
        pi = reader.draws("pi", ("class_label",))
    elif reader.has("pi", "constant_data"):
        pi = reader.constant("pi", ("class_label",))[None]
    else:
        model.class_prior = like.class_prior
        model.concentration_ = getattr(like, "concentration_", None)
        return
    pi = _shares("pi", pi, [pi.shape[1]])
    model.class_prior_ = pi.mean(axis=0)
    if np.ptp(pi, axis=0).any():
        model.concentration_ = matching_dirichlet(pi)
        model.class_prior_draws_ = pi
    else:
        model.class_prior = model.class_prior_


def _shares(name: str, values: Array, sizes: Any) -> Array:
    totals = np.add.reduceat(values, np.cumsum(sizes) - sizes, axis=1)
    if values.min() < 0 or not np.allclose(totals, 1, atol=1e-4):
        raise ValueError(f"The tree's {name!r} must hold shares that sum to 1.")
    return values / totals.repeat(sizes, axis=1)


def _checked(posterior: EllipticalDraws, diverging: Array) -> Convergence:
    """PyMC does not check a run of nutpie."""
    moments = posterior.ellipsoids.class_moments(posterior.weights)
    run = Convergence(
        *mixing(moments, len(diverging)), int(diverging.sum()), 0.0, {"diverging": diverging}
    )
    run.warn_of_problems("The tree's draws have not converged.", ConvergenceWarning)
    return run
