"""Progress bars that appear only once a step has run for a few seconds, and forecasts of time."""

import logging
import sys
from collections.abc import Callable, Iterable
from weakref import WeakSet

from tqdm import tqdm

Advance = Callable[[int], object]  # is told how many more steps are done, as a bar's `update` is

forecasts = logging.getLogger(__name__)  # its warnings are shown, but kept out of the report
_bars: WeakSet[tqdm] = WeakSet()


def no_bar(_: int) -> None:
    """An `Advance` for work that has no bar."""


def progress(description: str, steps: Iterable | None = None, total: int | None = None) -> tqdm:
    interval = 0.2 if sys.stderr.isatty() else 3  # a log file keeps every redraw, so do fewer
    bar = tqdm(steps, description, total, delay=3, mininterval=interval, miniters=0)
    with tqdm.get_lock():
        _bars.add(bar)
    return bar


def redraw_bars() -> None:
    """Update every bar's elapsed time, so that a long step does not look like a hang."""
    with tqdm.get_lock():
        for bar in list(_bars):
            bar.update(0)


def remark_on_bars(remark: str) -> None:
    """Put these words at the end of every bar, in place of any earlier ones."""
    with tqdm.get_lock():
        for bar in list(_bars):
            bar.set_postfix_str(remark, refresh=False)
