"""A user's own PyMC model: what it reads from a table, its sampler, and its class densities."""

from collections.abc import Hashable
from functools import cached_property, lru_cache
from typing import Any

import cloudpickle
import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.distributions.distribution import _support_point
from pymc.logprob.abstract import _logprob
from pytensor.compile import SharedVariable
from pytensor.graph import ancestors, graph_replace
from scipy.stats import rankdata

from genclass.core.arithmetic import keyed
from genclass.core.bayes.convergence import Convergence
from genclass.core.bayes.sampled import Variable
from genclass.core.checks import check_type
from genclass.core.errors import duplicates, listed
from genclass.core.progress import step
from genclass.core.rows import Array
from genclass.mcmc import sampler
from genclass.mcmc.native import Native, unshared
from genclass.mcmc.sampler import Settings, named_draws, pytensor_in_use

_DISPATCHERS: tuple[Any, ...] = _logprob, _support_point
_ALTERED = {
    "incomplete": "have missing cells. Drop those rows",
    "warped": "are warped. Transform the columns yourself, and fit without warp",
    "coded": "include text columns or a formula's terms. Compute them as numeric columns",
}
_BY_ROW = (
    "Each value that belongs to a row must come from a pm.Data with the dimension 'row', and no "
    "row may depend on the others: centre a column on a constant, and not on its mean in the graph."
)


def own_model(model: pm.Model) -> "OwnModel":
    """The same for as long as the model is, so that refits compile nothing."""
    check_type(model, pm.Model, "model must be a pm.Model")
    data = (v.get_value().tobytes() for v in model.data_vars if isinstance(v, SharedVariable))
    return _remembered(model, (*model.named_vars, *map(hash, data)))


@lru_cache(maxsize=8)
def _remembered(model: pm.Model, state: Hashable) -> "OwnModel":
    return OwnModel(model)


class OwnModel:
    """Its rows are a matrix, with one column for each of `columns`, and their class codes."""

    @pytensor_in_use()
    def __init__(self, model: pm.Model) -> None:
        self.model = model
        self.coords = {dim: np.array(v) for dim, v in model.coords.items() if v is not None}
        self._check_names()
        y = model["y"]
        observed = {v: model.rvs_to_values[v] for v in model.observed_RVs}
        terms = {v: pm.logp(v, value, warn_rvs=False) for v, value in observed.items()}
        of_y = terms.pop(y)
        of_x: Any = sum(term.sum(axis=tuple(range(1, term.ndim))) for term in terms.values())
        used = {*ancestors([of_x, of_y, *observed.values()])}
        self._data = [v for v in model.data_vars if self._is_by_row(v) and v in used]
        self._reads = {v.name: self._columns_of(v.name) for v in self._data if v.name != "codes"}
        self.columns = tuple(dict.fromkeys(c for names in self._reads.values() for c in names))
        self.levels = {
            c: self.coords[f"{c}_level"] for c in self._reads if f"{c}_level" in self.coords
        }
        self.has_class_shares = {*ancestors([y])}.isdisjoint(self._data)
        self._check_graph(of_x, observed)

        self._free = [v.name for v in model.free_RVs]
        self._theta = [v.type() for v in model.free_RVs]
        self._slots = {name: v.type.clone(dtype="float64")() for name, v in self._inputs.items()}
        slots = {v: self._slots[name] for name, v in self._inputs.items()}
        slots |= keyed(model.free_RVs, self._theta)
        slots |= keyed(observed, unshared([*observed.values()], slots))
        self._terms = unshared([of_x, of_y], slots)

    def sample(
        self, X: Array, codes: Array, settings: Settings
    ) -> tuple[dict[str, Variable], Convergence]:
        self._check_raw(data := self._filled(X, codes))
        native = self._native
        try:
            draws, convergence = sampler.run(native, data, settings)
        except RuntimeError as error:
            raise ValueError(
                f"NUTS could not start. Check that the model allows every value in X. {_BY_ROW}"
            ) from error
        variables = named_draws(self.model, draws)
        self._check_rows_apart({name: (d, v[:3]) for name, (d, v) in variables.items()}, X, codes)
        return variables, convergence

    def log_terms(self, draws: dict[str, Variable], X: Array, codes: Array) -> list[Array]:
        """log p(x | y, θ_s) and log p(y | θ_s), each (S, n)."""
        with pytensor_in_use():
            theta = (draws[name][1] for name in self._free)
            return self._function(*theta, *self._filled(X, codes).values())

    @cached_property
    def _native(self) -> Native:
        by_row = [v.name for v in self.model.deterministics if self._depends_on_rows(v)]
        return sampler.native(self.model, self._inputs, by_row)

    @cached_property
    def _function(self) -> Any:
        def terms(*theta: Any) -> list[Any]:
            return graph_replace(self._terms, keyed(self._theta, theta), strict=False)

        draws = [pt.tensor(dtype=v.dtype, shape=(None, *v.type.shape)) for v in self._theta]
        outputs: Any = pytensor.scan(terms, draws, return_updates=False)
        with step("Compiling the model for prediction"):
            inputs = [*draws, *self._slots.values()]
            return pm.pytensorf.compile(inputs, outputs, on_unused_input="ignore")

    @cached_property
    def _inputs(self) -> dict[str, Any]:
        """All that changes with the table, which includes the length of the dimension "row"."""
        every = {v.name: v for v in self._data} | {"row": self.model.dim_lengths["row"]}
        return {name: v for name, v in every.items() if isinstance(v, SharedVariable)}

    def _filled(self, X: Array, codes: Array) -> dict[str, Array]:
        data = {"codes": codes, "row": np.array(len(X))}
        for name, columns in self._reads.items():
            values = X[:, [*map(self.columns.index, columns)]]
            if "int" in self._inputs[name].dtype and (values % 1).any():
                raise ValueError(
                    f"The pm.Data {name!r} holds integers, but X has fractions for it. Give that "
                    "pm.Data floats."
                )
            data[name] = values if self._inputs[name].ndim == 2 else values[:, 0]
        return {name: data[name].astype(float) for name in self._inputs}

    def _is_by_row(self, variable: Any) -> bool:
        is_named = self.model.named_vars.get(variable.name) is variable
        return is_named and "row" in self.model.named_vars_to_dims.get(variable.name, ())

    def _depends_on_rows(self, variable: Any) -> bool:
        return any(map(self._is_by_row, ancestors([variable])))

    def _columns_of(self, name: str) -> list[str]:
        _, *others = dims = self.model.named_vars_to_dims[name]
        if not others:
            return [name]
        if dims == ("row", name[:-1]) and name[:-1] in self.coords:
            return self.coords[name[:-1]].astype(str).tolist()
        if why := _ALTERED.get(name.partition("_")[0]):
            raise ValueError(f"This model's features {why}, and call to_pymc again.")
        raise ValueError(
            f"The pm.Data {name!r} has the dimensions {listed(dims)}, so no column fills it. Make "
            "one pm.Data for each column, with that column's name and dims='row'."
        )

    def _check_names(self) -> None:
        model = self.model
        needs = {
            "coords={'class_label': …}": "class_label" in self.coords,
            "coords={'feature': …}": "feature" in self.coords,
            "pm.Data('codes', …, dims='row')": "codes" in model and self._is_by_row(model["codes"]),
            "pm.Data('features', …, dims=('row', 'feature'))": any(
                v.name.endswith("features") and self._is_by_row(v) for v in model.data_vars
            ),
            "'y' with observed=codes": "y" in model and model["y"] in model.observed_RVs,
            "'x' with observed=features": len(model.observed_RVs) > 1,
        }
        if absent := [what for what, is_there in needs.items() if not is_there]:
            raise ValueError(f"The model needs {absent[0]}, as the model from to_pymc has.")

    def _check_graph(self, of_x: Any, observed: dict[Any, Any]) -> None:
        model = self.model
        dims = model.named_vars_to_dims
        faults = {
            "is observed, but not by row. Give it dims that begin with 'row', or remove it": [
                v for v in observed if dims.get(v.name, ())[:1] != ("row",)
            ],
            "observes data that another variable observes too. Replace x first, with pm.do": [
                v for v in observed if observed[v] in duplicates(observed.values())
            ],
            "observes fixed values. Pass it a pm.Data with the dimension 'row'": [
                v for v in observed if not self._depends_on_rows(observed[v])
            ],
            "is a Potential of the rows. Make it an observed variable, with pm.CustomDist": [
                v for v in model.potentials if self._depends_on_rows(v)
            ],
            "has a value for each row, which a new row lacks. Integrate it out": [
                v for v in model.free_RVs if self._depends_on_rows(v)
            ],
            "is discrete, which NUTS cannot sample. Sum it out, as pm.Mixture does": [
                v for v in model.free_RVs if "float" not in v.dtype
            ],
        }
        for fault, variables in faults.items():
            if variables:
                raise ValueError(f"The model's {variables[0].name!r} {fault}.")
        if {model["codes"], model["y"]}.isdisjoint(ancestors([of_x])):
            raise ValueError(
                "The model's x does not depend on y. Index its parameters, as in mu[y]."
            )

    def _check_raw(self, data: dict[str, Array]) -> None:
        """The model's own data may show that it expects a transform of these columns."""
        for name in self._reads.keys() - self.levels.keys():
            own, given = self._inputs[name].get_value(), data[name]
            is_other = own.shape == given.shape and len(own) > 10 and not np.allclose(own, given)
            if is_other and np.array_equal(rankdata(own, axis=0), rankdata(given, axis=0)):
                raise ValueError(
                    f"The pm.Data {name!r} holds a transform of X's values, but fit fills it with "
                    "X's own. Give it the raw values, and transform them in the model."
                )

    def _check_rows_apart(self, draws: dict[str, Variable], X: Array, codes: Array) -> None:
        whole = np.add(*self.log_terms(draws, X, codes))
        try:
            alone = np.add(*self.log_terms(draws, X[-2:], codes[-2:]))
        except (ValueError, IndexError, AssertionError):
            alone = np.empty(0)
        if alone.shape != whole[:, -2:].shape or not np.allclose(alone, whole[:, -2:]):
            raise ValueError(f"The model cannot score a row on its own. {_BY_ROW}")

    def __getstate__(self) -> bytes:
        """Without the machine code."""
        state = {k: v for k, v in vars(self).items() if k not in ("_native", "_function")}
        return pickled(state, self.model)

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(unpickled(state))


def pickled(value: Any, model: Any) -> bytes:
    """With the densities of the model's custom distributions, which PyMC keeps outside them."""
    kinds = {type(variable.owner.op) for variable in getattr(model, "basic_RVs", ())}
    known = [{k: f.registry[k] for k in kinds if k in f.registry} for f in _DISPATCHERS]
    return cloudpickle.dumps((value, known))


def unpickled(data: bytes) -> Any:
    value, known = cloudpickle.loads(data)
    for dispatcher, functions in zip(_DISPATCHERS, known, strict=True):
        for kind in functions.keys() - dispatcher.registry.keys():
            dispatcher.register(kind, functions[kind])
    return value
