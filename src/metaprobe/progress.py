"""Progress bars that appear only once a step has run for a few seconds."""

import sys
from collections.abc import Iterable
from weakref import WeakSet

from tqdm import tqdm

_bars: WeakSet[tqdm] = WeakSet()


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
