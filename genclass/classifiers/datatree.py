"""Posterior draws with named dimensions, in the groups that ArviZ reads."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from scipy import stats

from genclass.core.arithmetic import first_value
from genclass.core.bayes.sampled import SampledPosterior, Variable
from genclass.core.log_space import log
from genclass.core.resources import require_memory
from genclass.core.rows import Array, Rows, in_own_class

_CELLS = ("row", "feature")


@dataclass(eq=False)
class Groups:
    """Builds each group of the tree."""

    sampled: SampledPosterior
    pi: Array  # draws (S, K) of p(y), or (K,) if it is fixed
    chains: int
    coords: dict[str, Array]

    def __post_init__(self) -> None:
        # Unlabelled rows tie p(y) to the rest, and the posterior then has its own draws of it.
        self.pi = self.sampled.variables().get("pi", ((), self.pi))[1]

    def parameters(self) -> xr.Dataset:
        shares = {"pi": (("class_label",), self.pi)} if self.pi.ndim == 2 else {}
        return self.dataset(self.sampled.variables() | shares)

    def constants(self) -> dict[str, xr.Dataset]:
        if self.pi.ndim == 2:
            return {}
        return {"constant_data": self._fixed({"pi": (("class_label",), self.pi)})}

    def log_prior(self, terms: dict[str, Array], concentration: Array | None) -> xr.Dataset:
        if concentration is not None:
            terms = terms | {"pi": stats.dirichlet.logpdf(self.pi.T, concentration)}
        return self.dataset({name: ((), values) for name, values in terms.items()})

    def data(self, rows: Rows) -> dict[str, xr.Dataset]:
        """The rows, and log p(x, y | θ)."""
        n, d = rows.X.shape
        S = self.sampled.n_draws
        require_memory(
            2 * S * n * (d + 2),
            f"{S:,} replicates of {n:,} rows",
            "Pass a sample of the rows, or none, to to_datatree.",
        )
        y = np.broadcast_to(log(self.pi)[..., rows.codes], (S, n))
        x = _log_likelihood(self.sampled, rows)
        cells = np.broadcast_to(x[..., None], (S, n, d))
        terms = {"joint": (_CELLS[:1], x + y), "x": (_CELLS, cells), "y": (_CELLS[:1], y)}
        return {
            "observed_data": self._fixed({"x": (_CELLS, rows.X), "y": (_CELLS[:1], rows.codes)}),
            # az.loo wants a single variable. az.loo_pit wants a term for each observed value, by
            # which it leaves that value's row out.
            "log_likelihood": self.dataset(terms).set_coords(["x", "y"]),
        }

    def predictive(self, rng: np.random.Generator) -> xr.Dataset:
        """A table for each draw: its labels, and then its features."""
        S, n = self.sampled.n_draws, len(self.coords["row"])
        y = (rng.random((S, n, 1)) > self.pi.cumsum(axis=-1)[..., None, :-1]).sum(axis=2)
        x = self.sampled.tables(y, np.arange(S), rng)
        return self.dataset({"x": (_CELLS, x), "y": (_CELLS[:1], y)})

    def _fixed(self, variables: dict[str, Variable]) -> xr.Dataset:
        dataset = xr.Dataset(variables)
        return dataset.assign_coords({dim: self.coords[str(dim)] for dim in dataset.dims})

    def dataset(self, variables: dict[str, Variable]) -> xr.Dataset:
        return by_chain(variables, self.chains, self.coords)


def by_chain(variables: dict[str, Variable], chains: int, coords: Mapping[str, Any]) -> xr.Dataset:
    """From draws that lie one chain after another."""
    dataset = xr.Dataset(
        {
            name: (("chain", "draw", *dims), values.reshape(chains, -1, *values.shape[1:]))
            for name, (dims, values) in variables.items()
        },
        attrs={"sample_dims": ["chain", "draw"]},
    )
    sizes = dataset.sizes.items()
    return dataset.assign_coords({d: coords.get(str(d), np.arange(n)) for d, n in sizes})


def sample_stats(stats: dict[str, Array]) -> xr.Dataset:
    chains = len(first_value(stats))
    return by_chain({name: ((), values.ravel()) for name, values in stats.items()}, chains, {})


def _log_likelihood(sampled: SampledPosterior, rows: Rows) -> Array:
    """log f(x_i | y_i, θ_s), (S, n)."""
    parts = (rows[run] for run in sampled.blocks(len(rows)))
    return np.vstack([in_own_class(sum(sampled.factors(p.X)), p.codes) for p in parts]).T
