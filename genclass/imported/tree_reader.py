"""Read a tree's draws in the order of a classifier's labels, or say what is wrong with them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from genclass.core.arithmetic import keyed
from genclass.core.errors import lacking, listed
from genclass.core.matrices import symmetrised, units_of
from genclass.core.rows import Array, all_finite, positions_in
from genclass.core.values import frozen
from genclass.tables.labels import positions

_SAMPLE = ("chain", "draw")
_NOUNS = {"class_label": "classes", "subclass": "subclasses"}


@frozen
class TreeReader:
    tree: xr.DataTree
    coords: dict[str, Array]  # the labels that each of the classifier's dimensions has

    def __post_init__(self) -> None:
        if not isinstance(self.tree, xr.DataTree) or "posterior" not in self.tree.children:
            raise ValueError("The tree has no group 'posterior'. Pass the result of pm.sample.")

    @property
    def shape(self) -> tuple[int, int]:
        """The chains, and the draws in each."""
        sizes = self.tree["posterior"].sizes
        if not (sizes.get("chain") and sizes.get("draw")):
            raise ValueError(
                "The tree's posterior has no draws over the dimensions 'chain' and 'draw'. To "
                "select a chain, keep its dimension, as in tree.sel(chain=[0])."
            )
        return sizes["chain"], sizes["draw"]

    def has(self, name: str, group: str = "posterior") -> bool:
        return group in self.tree.children and name in self.tree[group].data_vars

    def draws(self, name: str, dims: Sequence[str]) -> Array:
        """A variable as (chains · draws, *dims). Axes without labels are taken by position."""
        if not self.has(name):
            raise ValueError(
                f"The tree's posterior has no {name!r}, only {listed(self.tree['posterior'])}. "
                f"Record it in the model, with pm.Deterministic({name!r}, …)."
            )
        variable = self.tree["posterior"].dataset[name]
        sizes = keyed(_SAMPLE, self.shape)
        variable = variable.expand_dims({k: n for k, n in sizes.items() if k not in variable.dims})
        values = self._ordered(name, variable.transpose(*_SAMPLE, ...), dims, len(_SAMPLE))
        return values.reshape(-1, *values.shape[2:])

    def constant(self, name: str, dims: Sequence[str]) -> Array:
        return self._ordered(name, self.tree["constant_data"].dataset[name], dims, 0)

    def covariances(self, dims: Sequence[str]) -> Array:
        cov = self.draws("cov", dims)
        if "other_feature" not in dims:
            if cov.min() <= 0:
                raise ValueError("The tree's 'cov' must hold variances, which are positive.")
            return cov
        with np.errstate(invalid="ignore", divide="ignore"):
            correlations = cov / units_of(cov)
        if not np.allclose(correlations, correlations.mT, atol=1e-4):
            raise ValueError(
                "The tree's 'cov' is not symmetric with a positive diagonal. If it holds a "
                "Cholesky factor L, record L @ L.T instead."
            )
        try:
            np.linalg.cholesky(cov := symmetrised(cov))
        except np.linalg.LinAlgError:
            raise ValueError("The tree's 'cov' is not positive definite in every draw.") from None
        return cov

    def divergences(self) -> Array:
        if not self.has("diverging", "sample_stats"):
            return np.zeros(self.shape, bool)
        return self.tree["sample_stats"].dataset["diverging"].transpose(*_SAMPLE).to_numpy()

    def log_likelihood(
        self, names: str | Sequence[str] | None, n_rows: float
    ) -> tuple[Array | None, Array | None]:
        """Of each row or each group, (chains · draws, units), and the names of any groups."""
        group = self.tree.children.get("log_likelihood")
        found = [] if group is None else [*map(str, group.data_vars)]
        wanted = [names] if isinstance(names, str) else list(names or ())
        if unknown := lacking(wanted, found):
            raise ValueError(
                f"The tree has no log likelihood of {listed(unknown)}; it has "
                f"{listed(found) or 'none'}. pm.compute_log_likelihood adds it."
            )
        if not wanted:  # "joint", from to_datatree, is already the sum of "x" and "y"
            left_out = {"x_unlabelled", *(("x", "y") if "joint" in found else ())}
            wanted = lacking(found, left_out)
        if group is None or not wanted:
            return None, None
        terms = [group.dataset[name].transpose(*_SAMPLE, ...) for name in wanted]
        terms = [term.sum(term.dims[3:], skipna=False) for term in terms]
        by_group = [term for term in terms if _is_by_group(term, n_rows)]
        terms = by_group if by_group and names is None else terms
        if {term.shape for term in terms} != {(*self.shape, terms[0].shape[-1])}:
            shapes = ", ".join(f"{term.name!r} is {term.shape}" for term in terms)
            raise ValueError(
                f"The tree's log likelihood needs one value for each of the {self.shape} chains "
                f"and draws, and each row or each group, but {shapes}. Choose its variables with "
                "log_likelihood=."
            )
        total = np.sum([term.to_numpy() for term in terms], axis=0, dtype=float)
        groups = by_group[0][by_group[0].dims[2]].to_numpy() if by_group else None
        return total.reshape(-1, total.shape[2]), groups

    def _ordered(self, name: str, variable: xr.DataArray, dims: Sequence[str], skip: int) -> Array:
        if set(variable.dims[skip:]) == set(dims):
            variable = variable.transpose(..., *dims)
        shape = tuple(len(self.coords[dim]) for dim in dims)
        if variable.shape[skip:] != shape:
            axes = " by ".join(_NOUNS.get(dim, "features") for dim in dims) or "a single number"
            raise ValueError(
                f"The tree's {name!r} has shape {variable.shape[skip:]} over "
                f"{variable.dims[skip:]}, but the classifier given as `like` needs {shape}: {axes}."
            )
        values = variable.to_numpy().astype(float)
        if not all_finite(values):
            raise ValueError(f"The tree's {name!r} holds values that are not finite.")
        for axis, dim in enumerate(dims, skip):
            own = str(variable.dims[axis])
            values = values.take(self._positions(name, dim, own, variable[own].values), axis)
        return values

    def _positions(self, name: str, dim: str, own_dim: str, labels: Any) -> Array:
        ours, theirs = (np.asarray(v).astype(str).tolist() for v in (self.coords[dim], labels))
        is_numbered = theirs == [*map(str, range(len(theirs)))]
        if is_numbered and own_dim not in self.coords:
            return positions_in(ours)
        if set(ours) != set(theirs):
            raise ValueError(
                f"The tree's {name!r} has the labels {listed(theirs)} along {own_dim!r}, but the "
                f"classifier's {_NOUNS.get(dim, 'features')} are {listed(ours)}. Give the model "
                "those coords."
            )
        return positions(ours, np.array(theirs))


def _is_by_group(term: xr.DataArray, n_rows: float) -> bool:
    if term.ndim < 3:
        return False
    dim = str(term.dims[2])
    return dim == "group" or not (dim == "row" or "_dim_" in dim or term.shape[2] == n_rows)
