"""Progress bars, and work spread over processes."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from joblib import Parallel, delayed
from tqdm import tqdm


def progress[T](items: Iterable[T], total: int, label: str) -> Iterable[T]:
    """A bar on standard error, if that is a terminal and the work takes a while."""
    return tqdm(items, label, total, leave=False, disable=None, delay=2)


def in_processes[R](
    work: Callable[..., R], tasks: Sequence[tuple[Any, ...]], n_jobs: int | None, label: str
) -> list[R]:
    """``[work(*task) for task in tasks]``, with a progress bar."""
    results = Parallel(n_jobs, return_as="generator")(delayed(work)(*task) for task in tasks)
    return list(progress(results, len(tasks), label))
