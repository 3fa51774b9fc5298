"""Letting Ctrl-C stop compiled code.

Python handles a signal only in its main thread, and only between its own instructions. In the
middle of a compiled call the signal would wait, and then surface as a `SystemError`. So long work
runs in another thread while the main one waits. On an interrupt, the main thread sets a flag that
the compiled loops read, and raises `KeyboardInterrupt` itself.
"""

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextvars import copy_context
from functools import wraps
from typing import ParamSpec, TypeVar

import numpy as np

from metaprobe.foundation.progress import redraw_bars

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")

_NEVER = np.zeros(1, bool)
_thread = threading.local()


def stop_flag() -> np.ndarray:
    """An array of one element, which turns true when this thread's work is no longer wanted."""
    return getattr(_thread, "stop", _NEVER)


def raise_if_stopped() -> None:
    if stop_flag()[0]:
        raise CancelledError


def thread_pool(threads: int, stop: np.ndarray) -> ThreadPoolExecutor:
    """A pool in whose threads `stop_flag` returns `stop`."""
    return ThreadPoolExecutor(threads, initializer=lambda: setattr(_thread, "stop", stop))


def interruptible(work: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Decorate `work` so that it runs in another thread, and Ctrl-C can stop it.

    After an interrupt, the main thread waits half a second for the work to stop. A large matrix
    product may take longer than that, and then finishes in the background.
    """

    @wraps(work)
    def run(*arguments: Arguments.args, **options: Arguments.kwargs) -> Returned:
        if threading.current_thread() is not threading.main_thread():
            return work(*arguments, **options)
        stop = np.zeros(1, bool)
        pool = thread_pool(1, stop)
        futures = []
        try:
            futures.append(pool.submit(copy_context().run, lambda: work(*arguments, **options)))
            while not wait(futures, timeout=0.2).done:
                redraw_bars()
            return futures[0].result()
        finally:
            stop[0] = True
            pool.shutdown(wait=False)
            wait(futures, timeout=0.5)

    return run
