"""Compiling and threading the numerical loops, and the small loops that they share."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any, TypeVar

import numpy as np
from numba import njit
from threadpoolctl import ThreadpoolController

from metaprobe.geometry.interrupts import raise_if_stopped, stop_flag, thread_pool

OVERLAP = 1e-6  # hulls count as overlapping if closer than this share of the data's RMS radius

Task = TypeVar("Task")
Result = TypeVar("Result")


def kernel(function: Callable) -> Any:
    """Compile a function with numba, so that it runs without the interpreter's lock.

    The compiler may reorder sums in order to vectorise them. Infinities and NaN keep their meaning.
    """
    options: dict[str, Any] = {
        "nogil": True,
        "error_model": "numpy",
        "fastmath": {"reassoc", "contract", "nsz"},
    }
    try:
        return njit(cache=True, **options)(function)
    except RuntimeError:  # no folder for the cache is writable
        return njit(**options)(function)


def thread_count(n_jobs: int | None) -> int:
    """Threads for scikit-learn's `n_jobs`: None is one, -1 is every core, -2 all but one."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    n_jobs = n_jobs or 1
    return n_jobs if n_jobs > 0 else max(1, (cores or 1) + 1 + n_jobs)


def parallel_map(
    work: Callable[[Task], Result], tasks: Iterable[Task], threads: int
) -> Iterator[Result]:
    """Run `work` on each task in a pool of threads, and yield the results in order.

    Each task is limited to one BLAS thread, so the results are identical for any `threads`.
    """

    def unless_stopped(task: Task) -> Result:
        raise_if_stopped()
        return work(task)

    with _thread_pools().limit(limits=1, user_api="blas"):
        if threads == 1:
            yield from map(unless_stopped, tasks)
            return
        pool = thread_pool(threads, stop_flag())
        try:
            yield from pool.map(unless_stopped, tasks)
        finally:
            pool.shutdown(cancel_futures=True)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


@kernel
def dot(left: np.ndarray, right: np.ndarray) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@kernel
def add_scaled(total: np.ndarray, scale: float, term: np.ndarray) -> None:
    for i in range(len(total)):
        total[i] += scale * term[i]


@kernel
def combine_rows(
    total: np.ndarray, matrix: np.ndarray, rows: np.ndarray, scales: np.ndarray
) -> None:
    """total += scales @ matrix[rows, :len(total)].

    Each pass adds four rows, which saves loads and stores of `total`.
    """
    whole = len(rows) - len(rows) % 4
    for r in range(0, whole, 4):
        a, b, c, d = matrix[rows[r]], matrix[rows[r + 1]], matrix[rows[r + 2]], matrix[rows[r + 3]]
        sa, sb, sc, sd = scales[r], scales[r + 1], scales[r + 2], scales[r + 3]
        for i in range(len(total)):
            total[i] += sa * a[i] + sb * b[i] + sc * c[i] + sd * d[i]
    for r in range(whole, len(rows)):
        add_scaled(total, scales[r], matrix[rows[r]])


@kernel
def lowest(values: np.ndarray, below: float, chosen: np.ndarray) -> int:
    """Fill `chosen` with the positions of the lowest values under `below`, lowest first.

    Returns how many were found, which is at most `len(chosen)`.
    """
    count = 0
    for i in range(len(values)):
        value = values[i]
        if value < below:
            slot = min(count, len(chosen) - 1)
            while slot > 0 and values[chosen[slot - 1]] > value:
                chosen[slot] = chosen[slot - 1]
                slot -= 1
            chosen[slot] = i
            count = min(count + 1, len(chosen))
            if count == len(chosen):
                below = values[chosen[count - 1]]
    return count
