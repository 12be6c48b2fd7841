"""Work spread over processes or threads."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any

from joblib import Parallel, delayed, effective_n_jobs

from genclass.core.errors import Warned, collected_warnings, warn
from genclass.core.progress import progress
from genclass.core.resources import one_thread


def in_parallel[R](
    work: Callable[..., R], tasks: Sequence[tuple[Any, ...]], n_jobs: int | None, label: str
) -> list[R]:
    """``[work(*task) for task in tasks]``, with progress, and each of our warnings given once."""
    jobs = (delayed(_with_warnings)(work, *task) for task in tasks)
    # Libraries change the warning filters and restore them, which threads do in the wrong order.
    with warnings.catch_warnings() if effective_n_jobs(n_jobs) > 1 else nullcontext():
        outcomes = list(progress(_results(jobs, n_jobs), len(tasks), label))
    for message, category in dict.fromkeys(w for _, given in outcomes for w in given):
        warn(message, category)
    return [result for result, _ in outcomes]


def _results(jobs: Any, n_jobs: int | None) -> Any:
    """Lazily, since `Parallel` runs its first task before it returns."""
    yield from Parallel(n_jobs, return_as="generator")(jobs)


def _with_warnings[R](work: Callable[..., R], *task: Any) -> tuple[R, Warned]:
    with collected_warnings() as given, one_thread():
        return work(*task), given
