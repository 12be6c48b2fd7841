"""Score many classifiers on the same held-out rows."""

from typing import Any

import numpy as np

from genclass.classifiers.base import Seed
from genclass.comparing.candidates import Models
from genclass.comparing.comparison import Comparison
from genclass.comparing.study import Study
from genclass.comparing.tables import pair_table, pointwise, score_table
from genclass.core.errors import NotEstimableError
from genclass.core.rows import Array
from genclass.evaluation.folds import Folds
from genclass.evaluation.groups import effective_groups
from genclass.evaluation.held_out import HeldOut
from genclass.evaluation.leave_one_out import TooManyRefits, left_out, with_in_sample
from genclass.evaluation.progress import in_processes
from genclass.tables.schema import Table

# Unless asked for by name, a model that takes n refits sits out beyond these sizes.
MOST_REFITS = 400
MOST_CELLS = 8000


def compare(
    X: Table,
    y: Any = None,
    models: Models = None,
    *,
    formula: str | None = None,
    cv: Any = None,
    groups: Any = None,
    n_jobs: int | None = None,
    random_state: Seed = None,
) -> Comparison:
    """Rank classifiers by how well they predict the labels of rows that they have not seen.

    Parameters
    ----------
    X, y
        The features and labels, as in `fit`.
    models : dict or list, optional
        ``{name: classifier}``, any scikit-learn classifier too, or a list of names such as
        ``["default", "bayesian-rda", "bayesian-lda-nuts"]``. By default, every classifier that
        suits the table and needs no MCMC, in both forms, with logistic regression and `Stack`.
    formula : str, optional
        Such as ``"Species ~ ."``, for every model without one of its own.
    cv : int, splitter or (train, test), optional
        Cross-validate in place of leave-one-out: stratified folds, a scikit-learn splitter, or one
        split of the rows' positions.
    groups : array of shape (n,), optional
        Rows of one group are held out together, and count as one in the standard errors.
    n_jobs : int, optional
        Processes, as in scikit-learn.
    random_state : int, optional
        Seeds the folds, and every model without a seed of its own.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> comparison = gc.compare(iris, models=["lda", "gaussian-nb"], formula="Species ~ .")
    >>> comparison.table["elpd"].round(1).to_dict()
    {'lda': -8.1, 'gaussian-nb': -19.6}
    """
    seed = seed_of(random_state)
    study = Study.of(X, y, formula, models)
    groups = None if groups is None else effective_groups(study.features, study.codes, groups)
    folds = None if cv is None and groups is None else Folds.of(cv, study.codes, groups, seed)
    chosen, entries = study.entries(models, seed)
    affordable = min(MOST_REFITS, MOST_CELLS // study.features.shape[1])
    tasks = [
        (*entry, study.y, study.classes, folds, affordable if name in chosen.optional else np.inf)
        for name, entry in entries.items()
    ]
    outcomes = dict(zip(entries, in_processes(_score, tasks, n_jobs, "Comparing"), strict=True))

    results = {name: o for name, o in outcomes.items() if isinstance(o, HeldOut)}
    errors = {name: o for name, o in outcomes.items() if isinstance(o, Exception)}
    if not results and not any(isinstance(error, NotEstimableError) for error in errors.values()):
        raise next(iter(errors.values()))  # the fault is then in the input, not in a model
    slow = [name for name, error in errors.items() if isinstance(error, TooManyRefits)]
    failures = {name: str(error) for name, error in errors.items() if name not in slow}

    tested = np.arange(len(study.codes)) if folds is None else folds.tested
    groups = None if groups is None else np.unique(groups[tested], return_inverse=True)[1]
    points = pointwise(results, study, tested)
    fitted = {name: result.model for name, result in results.items()}
    unfitted = {name: model for name, (model, _) in entries.items()}
    return Comparison(
        table=score_table(results, failures, study.codes[tested], groups),
        pairs=pair_table(points, unfitted, groups),
        pointwise=points,
        failures=failures,
        skipped=chosen.skipped
        | dict.fromkeys(slow, "slow to leave out row by row, unlike with cv=10"),
        method="leave-one-out" if folds is None else folds.method,
        seed=seed,
        study=study,
        entries=entries,
        fitted={name: model for name, model in fitted.items() if model is not None},
    )


def seed_of(random_state: Seed) -> int:
    """A whole number that repeats the run."""
    if isinstance(random_state, int | np.integer):
        return int(random_state)
    return int(np.random.default_rng(random_state).integers(2**31))


def _score(
    model: Any, X: Table, y: Array, classes: Array, folds: Folds | None, most_refits: float
) -> HeldOut | Exception:
    try:
        if folds is None:
            result = with_in_sample(left_out(model, X, y, most_refits), X, y)
        else:
            result = folds.held_out(model, X, y, classes)
    except (ValueError, TypeError, AttributeError, MemoryError, np.linalg.LinAlgError) as error:
        return error
    if np.isnan(result.log_proba).any():
        return ValueError("It gave NaN for some probabilities.")
    return result
