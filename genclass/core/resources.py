"""Work within the machine's means: cache-sized blocks, the user's thread limit, and its memory."""

from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from threading import RLock

import psutil
from threadpoolctl import ThreadpoolController

BLOCK_CELLS = 2**17
# SciPy's wheels bring a second BLAS beside NumPy's. The idle threads of each spin on the other's
# cores, so work that alternates between them is several times faster with SciPy's on one thread.
SCIPY_BLAS = "scipy.libs"
_threads_in_use = RLock()


def blocks(n_rows: int, width: int, least: int = 1) -> list[slice]:
    """Equal runs of rows that stay in the cache when each row takes `width` numbers."""
    count = max(-(-n_rows // max(BLOCK_CELLS // max(width, 1), least)), 1)
    return [slice(i * n_rows // count, (i + 1) * n_rows // count) for i in range(count)]


def in_threads[T, R](work: Callable[[T], R], tasks: Collection[T]) -> list[R]:
    """``[work(task) for task in tasks]``, on as many threads as BLAS is allowed."""
    if len(tasks) > 1:
        with one_thread(folder="") as count:
            if count > 1:
                with ThreadPoolExecutor(count) as pool:
                    return list(pool.map(work, tasks))
    return [work(task) for task in tasks]


@contextmanager
def one_thread(folder: str = SCIPY_BLAS) -> Iterator[int]:
    """Hold to one thread each BLAS that lies in this folder, and say how many they were allowed."""
    # The limit is global, so only one thread at a time may lower and restore it.
    if not _threads_in_use.acquire(blocking=False):
        yield 1
        return
    try:
        count = max((library.num_threads for library in _blas(folder).lib_controllers), default=1)
        with _blas(folder).limit(limits=1):
            yield count
    finally:
        _threads_in_use.release()


@cache
def _blas(folder: str) -> ThreadpoolController:
    found = ThreadpoolController().select(user_api="blas")
    return found.select(
        filepath=[lib.filepath for lib in found.lib_controllers if folder in lib.filepath]
    )


def require_memory(n_numbers: float, purpose: str, remedy: str) -> None:
    """Refuse at once a job whose `n_numbers` doubles exceed the machine's memory."""
    if 8 * n_numbers > _installed_bytes():
        raise MemoryError(
            f"{purpose} would need {8 * n_numbers / 1e9:,.0f} GB, and this machine has "
            f"{_installed_bytes() / 1e9:,.0f} GB. {remedy}"
        )


@cache
def _installed_bytes() -> int:
    return psutil.virtual_memory().total
