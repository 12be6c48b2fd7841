"""Any model, on features that are first warped toward normality."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from genclass.core.bayes.earlier import Earlier
from genclass.core.columns import columns_in_use
from genclass.core.latent.start import as_extra_class
from genclass.core.rows import Array, Rows
from genclass.core.values import frozen
from genclass.core.warp import Warp
from genclass.core.warped import WarpedDensities, WarpedDraws, WarpedPosterior
from genclass.models.fit import Fit
from genclass.models.model import BayesianModel, ImportanceTerm, Model, Options
from genclass.models.unlabelled import unlabelled


def with_warp(model: Model, warp: object) -> Any:
    """The model that a classifier's `warp` parameter asks for."""
    if warp is None:
        return model
    return (BayesianWarped if isinstance(model, BayesianModel) else Warped)(model, warp)


@frozen
class Warped(Model):
    """The warp is chosen from the labelled rows, and the model then sees only warped ones."""

    model: Any
    warp: object = "auto"

    @property
    def takes_unlabelled(self) -> bool:  # type: ignore[override]
        return self.model.takes_unlabelled

    def check(self) -> None:
        if not (isinstance(self.warp, str) and self.warp == "auto"):
            raise ValueError(f"warp must be None or 'auto', not {self.warp!r}.")
        if isinstance(getattr(self.model, "prior", None), Earlier):
            raise ValueError(
                "An earlier posterior describes the features as they are, so they cannot be warped "
                "now. Leave out warp='auto', or fit both studies together."
            )
        self.model.check()

    def fit(self, rows: Rows, options: Options) -> Fit:
        # A warp would bend a linear constraint, and leave its direction next to no variance.
        every = as_extra_class(rows, unlabelled(options))
        columns = columns_in_use(every, self.model.structure.is_full)
        warp = Warp.of(rows)
        inner = self.model.fit(*_mapped(lambda X: warp.forward(columns.blanked(X)), rows, options))
        return replace(in_data_units(inner, warp), columns=columns.around(inner.columns))

    def left_out(self, fit: Fit, rows: Rows, options: Options) -> Array | None:
        """The warp has seen every row, so only refits will do, unless draws are reweighted."""
        return self.model.left_out(*_inside(fit, rows, options)) if fit.has_draws else None

    def settled(self, fit: Fit) -> Model:
        return replace(self, model=self.model.settled(fit.inner))


@frozen
class BayesianWarped(Warped, BayesianModel):
    """Its PyMC model observes the warped features."""

    @property
    def why_not_exact(self) -> str | None:
        return self.model.why_not_exact

    def observe(self, fit: Fit, rows: Rows, options: Options) -> None:
        self.model.observe(*_inside(fit, rows, options))

    def log_prior(self, fit: Fit, draws: WarpedDraws, options: Options) -> dict[str, Array]:
        return self.model.log_prior(fit.inner, draws.inner, options)

    def prior_draws(self, fit: Any, options: Options, rng: np.random.Generator) -> Any:
        draws = self.model.prior_draws(fit.inner, options, rng)
        return draws and WarpedDraws(draws, fit.densities.warp)

    def importance_terms(self, fit: Fit, rows: Rows, options: Options) -> Iterator[ImportanceTerm]:
        return self.model.importance_terms(*_inside(fit, rows, options))


def in_data_units(fit: Fit, warp: Warp | None) -> Fit:
    """From a fit to warped rows. It loses its moments, since further rows might change the warp."""
    if warp is None:
        return fit
    warp = warp.select(fit.columns.kept)
    posterior = fit.posterior and WarpedPosterior(fit.posterior, warp)
    return replace(
        fit, densities=WarpedDensities(fit.densities, warp), posterior=posterior, moments=None
    )


def _inside(fit: Fit, rows: Rows, options: Options) -> tuple[Fit, Rows, Options]:
    """The three as the wrapped model knows them."""
    return fit.inner, *_mapped(fit.warped, rows, options)


def _mapped(change: Callable[[Array], Array], rows: Rows, options: Options) -> tuple[Rows, Options]:
    rest = None if options.unlabelled is None else change(options.unlabelled)
    return replace(rows, X=change(rows.X)), replace(options, unlabelled=rest)
