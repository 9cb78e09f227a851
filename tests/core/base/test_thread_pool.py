import os
import time

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from mural_core.base.thread_pool import count_workers, map_parallel


def get_blas_thread_count(_=None):
    (count,) = {
        library["num_threads"] for library in threadpool_info() if "numpy" in library["filepath"]
    }
    return count


def test_results_are_in_input_order():
    def sleep_and_return(delay_s):
        time.sleep(delay_s)
        return delay_s

    delays_s = [0.05, 0, 0.02, 0, 0.01]
    assert list(map_parallel(sleep_and_return, delays_s)) == delays_s


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="no CPU affinity on this system")
def test_worker_count_respects_cpu_affinity():
    original_cpus = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(original_cpus)})
    try:
        assert count_workers() == 1
    finally:
        os.sched_setaffinity(0, original_cpus)


def test_blas_is_single_threaded_until_the_last_map_ends():
    with threadpool_limits(2, "blas"):
        first, second = (map_parallel(get_blas_thread_count, range(2)) for _ in range(2))
        counts = [next(first), next(second), *first, get_blas_thread_count(), *second]
        assert (counts, get_blas_thread_count()) == ([1] * 5, 2)
