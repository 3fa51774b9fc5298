"""Telling the user that a wait is for the compiler, which runs once in each environment."""

from functools import cache
from typing import Any

from numba.core import event

from metaprobe.foundation.progress import forecasts, remark_on_bars


class _Listener(event.Listener):
    """numba tells it of each function that is compiled, but not of one that it finds cached."""

    depth = 0

    def on_start(self, started: Any) -> None:
        if _is_ours(started):
            self.depth += 1
            _announce()
            remark_on_bars("compiling")

    def on_end(self, ended: Any) -> None:
        self.depth -= _is_ours(ended)
        if not self.depth:
            remark_on_bars("")


def _is_ours(compilation: Any) -> bool:
    return compilation.data["dispatcher"].py_func.__module__.startswith(f"{__package__}.")


@cache
def _announce() -> None:
    forecasts.warning("Compiling the solvers. That takes about half a minute, once on a machine.")


def report_compilation() -> None:
    event.register("numba:compile", _Listener())
