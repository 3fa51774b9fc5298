"""Compiling and threading the numerical loops, and the small loops that they share."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from threadpoolctl import ThreadpoolController

from metaprobe.geometry.compiling import report_compilation
from metaprobe.geometry.interrupts import raise_if_stopped, stop_flag, thread_pool

OVERLAP = 1e-6  # hulls count as overlapping if closer than this share of the data's RMS radius

# With unsigned indexes numba skips its check for negative ones, which would prevent vectorisation.
unsigned = np.uint64
# numba compiles a kernel again for each plain constant that it is given, but not for these.
ZERO, ONE = cast(int, np.int64(0)), cast(int, np.int64(1))

Task = TypeVar("Task")
Solved = TypeVar("Solved")

report_compilation()


def kernel(function: Callable, **further: Any) -> Any:
    """Compile a function with numba, so that it runs without the interpreter's lock.

    The compiler may reorder sums in order to vectorise them. Infinities and NaN keep their meaning.

    Kernels are inlined into the kernels that call them. Otherwise all callers would share whichever
    copy a process happened to load first, and the rounding would depend on its earlier work.
    """
    options: dict[str, Any] = {
        "nogil": True,
        "forceinline": True,
        "no_cfunc_wrapper": True,
        "error_model": "numpy",
        "fastmath": {"reassoc", "contract", "nsz"},
    } | further
    try:
        return njit(cache=True, **options)(function)
    except RuntimeError:  # no folder for the cache is writable
        return njit(**options)(function)


def inner_kernel(function: Callable) -> Any:
    """A kernel that only other kernels may call, which makes it quicker to compile."""
    return kernel(function, no_cpython_wrapper=True)


def part_of_kernel(function: Callable) -> Any:
    """A long step with one caller, into which it is copied so that it is compiled only once."""
    return kernel(function, inline="always")


def float32_error(width: int) -> float:
    """A bound on the error of an inner product in float32, as a share of the two lengths' product.

    It covers the rounding of both vectors to float32, and the sum in any order.
    """
    return (width + 8) * 2.0**-24


def thread_count(n_jobs: int | None) -> int:
    """Threads for scikit-learn's `n_jobs`: None is one, -1 is every core, -2 all but one."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    n_jobs = n_jobs or 1
    return n_jobs if n_jobs > 0 else max(1, (cores or 1) + 1 + n_jobs)


def parallel_map(
    work: Callable[[Task], Solved], tasks: Iterable[Task], threads: int
) -> Iterator[Solved]:
    """Run `work` on each task in a pool of threads, and yield the results in order.

    Each task is limited to one BLAS thread, so the results are identical for any `threads`.
    """

    def unless_stopped(task: Task) -> Solved:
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


@inner_kernel
def dot(left: np.ndarray, right: np.ndarray) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@inner_kernel
def add_scaled(total: np.ndarray, scale: float, term: np.ndarray) -> None:
    for i in range(len(total)):
        total[i] += scale * term[i]


@inner_kernel
def delete(values: np.ndarray, size: int, position: int) -> None:
    """Close the gap at `position` among the first `size` values."""
    for i in range(unsigned(position), unsigned(size - 1)):
        values[i] = values[i + unsigned(1)]


@inner_kernel
def row_products(
    matrix: np.ndarray, rows: np.ndarray, vectors: np.ndarray, products: np.ndarray
) -> None:
    """products[:len(vectors), :len(rows)] ← vectors @ matrix[rows].T, four rows at a time."""
    last = len(rows) - 1
    for r0 in range(0, len(rows), 4):
        r1, r2, r3 = min(r0 + 1, last), min(r0 + 2, last), min(r0 + 3, last)
        a, b, c, d = rows[r0], rows[r1], rows[r2], rows[r3]
        for j in range(len(vectors)):
            with_a = with_b = with_c = with_d = 0.0
            for i in range(matrix.shape[1]):
                with_a += matrix[a, i] * vectors[j, i]
                with_b += matrix[b, i] * vectors[j, i]
                with_c += matrix[c, i] * vectors[j, i]
                with_d += matrix[d, i] * vectors[j, i]
            products[j, r3], products[j, r2] = with_d, with_c
            products[j, r1], products[j, r0] = with_b, with_a


@kernel
def scores(matrix: np.ndarray, rows: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """matrix[rows] @ vector, without a copy of those rows."""
    products = np.empty((1, len(rows)))
    row_products(matrix, rows, vector.reshape(1, len(vector)), products)
    return products[0]


@inner_kernel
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


@inner_kernel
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
