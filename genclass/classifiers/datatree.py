"""Posterior draws with named dimensions, in the groups that ArviZ reads."""

from dataclasses import dataclass

import numpy as np
import xarray as xr
from scipy import stats

from genclass.core.bayes.sampled import SampledPosterior, Variable
from genclass.core.log_space import log
from genclass.core.resources import require_memory
from genclass.core.rows import Array, Rows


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

    def parameters(self) -> dict[str, xr.Dataset]:
        variables = self.sampled.variables()
        if self.pi.ndim == 2:
            return {"posterior": self.dataset(variables | {"pi": (("class_label",), self.pi)})}
        fixed = xr.Dataset(
            {"pi": ("class_label", self.pi)}, {"class_label": self.coords["class_label"]}
        )
        return {"posterior": self.dataset(variables), "constant_data": fixed}

    def log_prior(self, terms: dict[str, Array], concentration: Array | None) -> xr.Dataset:
        if concentration is not None:
            terms = terms | {"pi": stats.dirichlet.logpdf(self.pi.T, concentration)}
        return self.dataset({name: ((), values) for name, values in terms.items()})

    def data(self, rows: Rows, rng: np.random.Generator) -> dict[str, xr.Dataset]:
        """The rows; log p(x, y | θ); and replicates of x given y, and of y given x."""
        n, d = rows.X.shape
        S = self.sampled.n_draws
        require_memory(
            2 * S * n * (d + 2),
            f"{S:,} replicates of {n:,} rows",
            "Pass a sample of the rows, or none, to to_datatree.",
        )
        x, y, joint = np.empty((S, n, d)), np.empty((S, n), int), np.empty((S, n))
        log_pi = np.atleast_2d(log(self.pi)).T[:, None]
        for run in self.sampled.blocks(n):
            codes = rows.codes[run]
            log_joint = log_pi + sum(self.sampled.factors(rows.X[run]))
            joint[:, run] = log_joint[codes, np.arange(len(codes))].T
            y[:, run] = (log_joint + rng.gumbel(size=log_joint.shape)).argmax(axis=0).T
            draws = np.arange(S).repeat(len(codes))
            x[:, run] = self.sampled.replicate(np.tile(codes, S), draws, rng).reshape(S, -1, d)
        cells = ("row", "feature")
        observed = {"x": (cells, rows.X), "y": ("row", rows.codes)}
        return {
            "observed_data": xr.Dataset(observed, {dim: self.coords[dim] for dim in cells}),
            "log_likelihood": self.dataset({"joint": (("row",), joint)}),
            "posterior_predictive": self.dataset({"x": (cells, x), "y": (("row",), y)}),
        }

    def dataset(self, variables: dict[str, Variable]) -> xr.Dataset:
        dataset = xr.Dataset(
            {
                name: (("chain", "draw", *dims), values.reshape(self.chains, -1, *values.shape[1:]))
                for name, (dims, values) in variables.items()
            },
            attrs={"sample_dims": ["chain", "draw"]},
        )
        sizes = dataset.sizes.items()
        return dataset.assign_coords({d: self.coords.get(str(d), np.arange(n)) for d, n in sizes})
