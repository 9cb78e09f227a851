"""An ordered parallel map on threads. NumPy, GEOS and ONNX Runtime release the GIL."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import chain, islice
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
MAX_WORKER_COUNT = 8
WORKER_NAME_PREFIX = "mural worker"

_blas_lock = threading.RLock()  # garbage collection can close a generator while it is held
_blas_limit = ExitStack()
_blas_holder_count = 0


def count_workers() -> int:
    """Return the pool size: the CPUs that this process may run on, up to `MAX_WORKER_COUNT`."""
    if hasattr(os, "process_cpu_count"):  # Python 3.13
        cpu_count = os.process_cpu_count()
    elif hasattr(os, "sched_getaffinity"):
        cpu_count = len(os.sched_getaffinity(0))
    else:
        cpu_count = os.cpu_count()
    return min(cpu_count or 1, MAX_WORKER_COUNT)


@cache
def _get_blas_controller() -> Any:
    import numpy  # noqa: F401  threadpoolctl controls only libraries that are already loaded
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread, since its idle threads busy-wait on the workers' CPUs.

    The limit is process-wide and generators may hold it in any order, so it is reference-counted.
    The caller's setting is restored when the last holder exits.
    """
    global _blas_holder_count
    with _blas_lock:
        if not _blas_holder_count:
            _blas_limit.enter_context(_get_blas_controller().limit(limits=1))
        _blas_holder_count += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_holder_count -= 1
            if not _blas_holder_count:
                _blas_limit.close()


def map_parallel(
    function: Callable[[Item], Result], items: Iterable[Item], prefetch_count: int = 4
) -> Iterator[Result]:
    """Yield `function(item)` for each item in order, consuming `items` lazily.

    A nested call from a worker thread runs serially: the CPUs are already busy, and more threads
    would use more memory.

    Args:
        function: Called from several threads.
        items: Consumed in the calling thread.
        prefetch_count: How many items are queued in addition to one per worker.
    """
    items = iter(items)
    first_items = list(islice(items, 2))
    is_single_item, items = len(first_items) < 2, chain(iter(first_items), items)
    del first_items  # lets each item be freed once it is processed
    if is_single_item or threading.current_thread().name.startswith(WORKER_NAME_PREFIX):
        yield from map(function, items)
        return
    worker_count = count_workers()
    with limit_blas_threads():
        pool = ThreadPoolExecutor(worker_count, WORKER_NAME_PREFIX)
        try:
            futures: deque[Future[Result]] = deque()
            for item in items:
                futures.append(pool.submit(function, item))
                if len(futures) > worker_count + prefetch_count:
                    yield futures.popleft().result()
            while futures:
                yield futures.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)
