"""Learning curves: how each classifier's held-out scores change with the number of rows."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from genclass.classifiers.classifier import Seed
from genclass.comparing.candidates import Models, candidates
from genclass.comparing.study import Entry, Study
from genclass.core.checks import check_count
from genclass.core.errors import IgnoredColumnWarning, collected_warnings, warn
from genclass.core.rows import Array, Rows, of_own_class
from genclass.core.seeds import new_seed, seed_of
from genclass.evaluation.parallel import in_parallel
from genclass.evaluation.refitting import fitted_copy, has_probabilities, log_proba
from genclass.families.known.estimator import BayesRule
from genclass.held_out.content import row_keys
from genclass.held_out.folds import dealing_order
from genclass.held_out.scores import FLOOR
from genclass.tables.labelled import Labelled
from genclass.tables.levels import unseen_levels
from genclass.tables.schema import Table, take

_TEST_ROWS = 4000
_INTERVAL_ROWS = 200

type Entries = dict[str, Entry]


def learning_curve(
    models: Models,
    X: Table,
    y: Any = None,
    *,
    sizes: Sequence[int] | None = None,
    repeats: int = 20,
    formula: str | None = None,
    groups: Any = None,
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
        Training rows, over all classes. By default six sizes from three rows (or groups) a class
        up to 80% of the table, or to 300 rows a class in a simulation.
    repeats : int
        Random splits per size. Each is tested on up to 4,000 other rows.
    groups : array of shape (n,) or column name, optional
        No group has rows both in training and in testing; nor have copies of a row. A training set
        is then made of whole groups, with the last one cut to size.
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
    seed = seed_of(random_state)
    truth = X if isinstance(X, BayesRule) else None
    check_count("repeats", repeats)
    rngs = np.random.default_rng(seed).spawn(repeats)
    attributes: dict[str, Any] = {"seed": seed}
    names = ["error", "log_loss", "brier"]
    if truth is None:
        study = Study.for_models(X, y, formula, models, groups)
        n, K = len(study), len(study.classes)
        group_sizes = np.ones(n, int) if study.groups is None else np.bincount(study.groups)
        most = n - group_sizes.max()
        steps = _sizes(sizes, (3 * K * group_sizes.mean(), min(int(0.8 * n), most)), K, most)
        repeat = partial(_on_table, study)
    else:
        if groups is not None:
            raise ValueError("Simulated rows are independent, so they take no groups.")
        K = len(truth.classes_)
        steps = _sizes(sizes, (3 * K, 300 * K), K, np.inf)
        study = Study.for_models(*_simulated(truth, steps[-1], rngs[0]), None, None)
        repeat = partial(_on_simulation, truth)
        names += ["excess_error", "distance", "coverage"]
        attributes["bayes_error"] = truth.bayes_error().value
    entries = study.entries(candidates(models, study), seed)
    records = in_parallel(repeat, [(entries, steps, rng) for rng in rngs], n_jobs, "Learning curve")
    cells = np.array(records, dtype=object).T
    dims = ("model", "size", "repeat")
    variables = {name: (dims, np.vectorize(dict.get, "d")(cells, name, np.nan)) for name in names}
    variables["reason"] = dims, np.vectorize(dict.get, "O")(cells, "reason", "").astype(str)
    coords = {"model": list(entries), "size": steps, "repeat": np.arange(repeats)}
    return xr.Dataset(variables, coords, attributes)


def _sizes(sizes: Sequence[int] | None, usual: tuple[Any, Any], K: int, most: Any) -> Array:
    if sizes is None:
        return np.unique(np.geomspace(min(usual), usual[1], 6).round().astype(int))
    steps = np.unique(sizes)
    if steps.dtype.kind not in "iu" or not len(steps) or steps[0] < K or steps[-1] > most:
        limit = f", and at most {most}, to leave rows for testing" * bool(np.isfinite(most))
        raise ValueError(f"sizes count training rows: whole numbers of at least {K}{limit}.")
    return steps


def _on_table(study: Study, entries: Entries, sizes: Array, rng: np.random.Generator) -> list[Any]:
    place = dealing_order(study.rows, study.groups, new_seed(rng))
    order = _stratified_order(study.rows, place)
    records = []
    for size in sizes:
        train = order[:size]
        test = rng.permutation(order[~np.isin(place[order], place[train])])[:_TEST_ROWS]
        observed = study.rows[test].indicators
        trials = []
        for entry in entries.values():
            fit = partial(fitted_copy, entry.model, study.seen_by(entry).only(train), rough=True)
            trials.append(_trial(fit, take(entry.X, test), study.classes, observed))
        records.append(trials)
    return records


def _on_simulation(
    truth: BayesRule, entries: Entries, sizes: Array, rng: np.random.Generator
) -> list[Any]:
    new, _ = truth.sample(_TEST_ROWS, random_state=rng)
    true_proba = truth.predict_proba(new)
    records = []
    for size in sizes:
        table = Labelled.of(*_simulated(truth, size, rng))
        fits = [partial(fitted_copy, entry.model, table) for entry in entries.values()]
        records.append([_trial(fit, new, truth.classes_, true_proba, known=True) for fit in fits])
    return records


def _simulated(truth: BayesRule, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Rows in the classes' shares, with at least one of each."""
    edges = np.round(np.cumsum([0, *truth.class_prior_]) * size).astype(int)
    counts = np.maximum(np.diff(edges), 1)
    counts[counts.argmax()] -= counts.sum() - size
    return truth.densities_.sample_each(counts, rng), np.repeat(truth.classes_, counts)


def _stratified_order(rows: Rows, place: Array) -> Array:
    """The rows, group by group, so that every head has the classes in their shares and has each.

    A group, whose rows share a `place`, counts under its rarest class.
    """
    by_rarity = np.lexsort((rows.codes, rows.class_count[rows.codes]))
    kinds = pd.Series(rows.codes[by_rarity][np.unique(place[by_rarity], return_index=True)[1]])
    share = (kinds.groupby(kinds).cumcount() / kinds.map(kinds.value_counts())).to_numpy()
    return np.lexsort((row_keys(rows), place, share[place]))


def _trial(
    fit: Callable[[], Any], new: Table, classes: Array, truth: Array, known: bool = False
) -> dict[str, Any]:
    """Expected scores if the labels have the probabilities `truth`: 0 or 1, if observed."""
    try:
        with collected_warnings() as given, unseen_levels("ignore"):
            scores = log_proba(model := fit(), new, classes)
    except (ValueError, np.linalg.LinAlgError) as error:
        return {"reason": str(error)}
    for message, category in given:
        if category is not IgnoredColumnWarning:  # which is usual with few rows
            warn(message, category)
    proba = np.exp(scores)
    right = of_own_class(truth, scores.argmax(axis=1))
    record = {"error": 1 - right.mean(), "excess_error": (truth.max(axis=1) - right).mean()}
    if has_probabilities(model):
        record["log_loss"] = -np.vecdot(truth, np.maximum(scores, np.log(FLOOR))).mean()
        record["brier"] = 1 + np.vecdot(proba, proba - 2 * truth).mean()
        record["distance"] = np.abs(proba - truth).sum(axis=1).mean() / 2
    if known and hasattr(model, "predict_uncertainty"):
        bounds = model.predict_uncertainty(new[:_INTERVAL_ROWS])
        # Near 1, rounding makes any interval look right; the second class stays informative.
        second = scores[:_INTERVAL_ROWS].argsort(axis=1)[:, -2]
        true = truth[:_INTERVAL_ROWS]
        covers = (bounds["lower"] <= true) & (bounds["upper"] >= true)
        record["coverage"] = of_own_class(covers.to_numpy(), second).mean()
    return record
