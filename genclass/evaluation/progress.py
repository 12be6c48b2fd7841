"""Work spread over processes."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

from joblib import Parallel, delayed

from genclass.core.errors import warn
from genclass.core.progress import progress


def in_processes[R](
    work: Callable[..., R], tasks: Sequence[tuple[Any, ...]], n_jobs: int | None, label: str
) -> list[R]:
    """``[work(*task) for task in tasks]``, with a progress bar, and each warning given once."""
    jobs = (delayed(_with_warnings)(work, *task) for task in tasks)
    outcomes = list(progress(Parallel(n_jobs, return_as="generator")(jobs), len(tasks), label))
    for message, category in dict.fromkeys(w for _, given in outcomes for w in given):
        warn(message, category)
    return [result for result, _ in outcomes]


def _with_warnings[R](work: Callable[..., R], *task: Any) -> tuple[R, list[tuple[str, Any]]]:
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = work(*task)
    return result, [(str(warning.message), warning.category) for warning in caught]
