"""Learning curves: how each classifier's held-out scores change with the number of rows."""

import warnings
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
import xarray as xr
from sklearn.base import clone

from genclass.classifiers.base import Seed
from genclass.classifiers.bayes_rule import BayesRule
from genclass.comparing.candidates import Models
from genclass.comparing.compare import seed_of
from genclass.comparing.study import Study
from genclass.core.rows import Array
from genclass.evaluation.held_out import floored, log_proba, take
from genclass.evaluation.progress import in_processes
from genclass.tables.schema import Table

_TEST_ROWS = 4000
_INTERVAL_ROWS = 200

type Entries = dict[str, tuple[Any, Table]]


def learning_curve(
    models: Models,
    X: Table,
    y: Any = None,
    *,
    sizes: Sequence[int] | None = None,
    repeats: int = 20,
    formula: str | None = None,
    n_jobs: int | None = None,
    random_state: Seed = None,
) -> xr.Dataset:
    """Held-out scores at several training sizes, on the same stratified splits for every model.

    Parameters
    ----------
    models : dict or list
        As in `compare`.
    X, y
        A labelled table, or a `BayesRule` alone to simulate from.
    sizes : sequence of int, optional
        Training rows, over all classes. By default six sizes from three rows a class up to 80% of
        the table, or to 300 rows a class in a simulation.
    repeats : int
        Random splits per size. Each is tested on up to 4,000 other rows.
    formula, n_jobs, random_state
        As in `compare`.

    Returns
    -------
    xarray.Dataset
        Over (model, size, repeat): `error`, `log_loss` and `brier`, which are NaN where a model
        could not be fitted, and the `reason`. A simulation adds `excess_error` over the optimal
        rule, the mean total variation `distance` from the true probabilities, the `coverage` of
        the 90% intervals on the second most probable class, and the attribute `bayes_error`.

    Examples
    --------
    >>> import genclass as gc
    >>> from scipy import stats
    >>> truth = gc.BayesRule({"a": stats.norm(-1), "b": stats.norm(1)})
    >>> curve = gc.learning_curve(["lda"], truth, sizes=[6, 600], random_state=0)
    >>> few, many = curve["excess_error"].mean("repeat").sel(model="lda").values
    >>> bool(few > 0.01 > many)
    True
    """
    seed, truth = seed_of(random_state), X if isinstance(X, BayesRule) else None
    if not isinstance(repeats, Integral) or repeats < 1:
        raise ValueError(f"repeats must be a positive whole number, not {repeats!r}.")
    rngs = np.random.default_rng(seed).spawn(repeats)
    attributes: dict[str, Any] = {"seed": seed}
    if truth is None:
        study = Study.of(X, y, formula, models)
        n, K = len(study.codes), len(study.classes)
        steps = _sizes(sizes, K, usual=int(0.8 * n), most=n - 1)
        entries = study.entries(models, seed)[1]
        tasks = [(entries, study, steps, rng) for rng in rngs]
        records = in_processes(_on_table, tasks, n_jobs, "Learning curve")
    else:
        K = len(truth.classes_)
        steps = _sizes(sizes, K, usual=300 * K, most=np.inf)
        entries = Study.of(*_simulated(truth, 2 * K, rngs[0]), None, None).entries(models, seed)[1]
        draws = [(entries, truth, steps, rng) for rng in rngs]
        records = in_processes(_on_simulation, draws, n_jobs, "Learning curve")
        attributes["bayes_error"] = truth.bayes_error().value

    names = ["error", "log_loss", "brier"]
    names += ["excess_error", "distance", "coverage"] * (truth is not None)
    cells, dims = np.array(records, dtype=object).T, ("model", "size", "repeat")
    variables = {name: (dims, np.vectorize(dict.get, "d")(cells, name, np.nan)) for name in names}
    variables["reason"] = dims, np.vectorize(dict.get, "O")(cells, "reason", "").astype(str)
    coords = {"model": list(entries), "size": steps, "repeat": np.arange(repeats)}
    return xr.Dataset(variables, coords, attributes)


def _sizes(sizes: Sequence[int] | None, K: int, usual: int, most: float) -> Array:
    if sizes is None:
        return np.unique(np.geomspace(min(3 * K, usual), usual, 6).round().astype(int))
    steps = np.unique(sizes)
    if steps.dtype.kind not in "iu" or len(steps) == 0 or steps[0] < K or steps[-1] > most:
        limit = f", and at most {most}, to leave a row for testing" * bool(np.isfinite(most))
        raise ValueError(f"sizes count training rows: whole numbers of at least {K}{limit}.")
    return steps


def _on_table(entries: Entries, study: Study, sizes: Array, rng: np.random.Generator) -> list[Any]:
    order, y, records = _stratified_order(study.codes, rng), study.y, []
    for size in sizes:
        train, test = order[:size], rng.permutation(order[size:])[:_TEST_ROWS]
        observed = np.eye(len(study.classes))[study.codes[test]]
        records.append(
            [
                _trial(model, take(X, train), y[train], take(X, test), study.classes, observed)
                for model, X in entries.values()
            ]
        )
    return records


def _on_simulation(
    entries: Entries, truth: BayesRule, sizes: Array, rng: np.random.Generator
) -> list[Any]:
    new, _ = truth.sample(_TEST_ROWS, random_state=rng)
    true_proba, records = truth.predict_proba(new), []
    for size in sizes:
        X, y = _simulated(truth, size, rng)
        records.append(
            [
                _trial(model, X, y, new, truth.classes_, true_proba, known=True)
                for model, _ in entries.values()
            ]
        )
    return records


def _simulated(truth: BayesRule, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Rows in the classes' shares, with at least one of each."""
    edges = np.round(np.cumsum([0, *truth.class_prior_]) * size).astype(int)
    counts = np.maximum(np.diff(edges), 1)
    counts[counts.argmax()] -= counts.sum() - size
    X = np.vstack([truth.densities_.sample(k, count, rng) for k, count in enumerate(counts)])
    return X, np.repeat(truth.classes_, counts)


def _stratified_order(codes: Array, rng: np.random.Generator) -> Array:
    """A random order whose every head has the classes in their shares, and one row of each."""
    keys = np.empty(len(codes))
    for code, count in enumerate(np.bincount(codes)):
        keys[codes == code] = rng.permutation(count) / count
    return np.argsort(keys, kind="stable")


def _trial(
    model: Any, X: Table, y: Array, new: Table, classes: Array, truth: Array, known: bool = False
) -> dict[str, Any]:
    """Expected scores if the labels have the probabilities `truth`: 0 or 1, if observed."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Ignoring |Column .* not seen in training")  # usual here
        try:
            model = clone(model).fit(X, y)
            scores = log_proba(model, new, classes)
        except (ValueError, np.linalg.LinAlgError) as error:
            return {"reason": str(error)}
    proba, rows = np.exp(scores), np.arange(len(truth))
    right = truth[rows, scores.argmax(axis=1)]
    record = {
        "error": 1 - right.mean(),
        "log_loss": -(truth * floored(scores)).sum(axis=1).mean(),
        "brier": 1 + (proba * (proba - 2 * truth)).sum(axis=1).mean(),
    }
    if known:
        record["excess_error"] = (truth.max(axis=1) - right).mean()
        record["distance"] = np.abs(proba - truth).sum(axis=1).mean() / 2
    if known and hasattr(model, "predict_uncertainty"):
        bounds = model.predict_uncertainty(new[:_INTERVAL_ROWS])
        # Near 1, rounding makes any interval look right; the second class stays informative.
        cell = rows[:_INTERVAL_ROWS], scores[:_INTERVAL_ROWS].argsort(axis=1)[:, -2]
        lower, upper = bounds["lower"].to_numpy()[cell], bounds["upper"].to_numpy()[cell]
        record["coverage"] = ((lower <= truth[cell]) & (truth[cell] <= upper)).mean()
    return record
