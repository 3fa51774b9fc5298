"""Progress bars that appear only once a step has proved long."""

import sys
from collections.abc import Iterable

from tqdm import tqdm


def progress(description: str, steps: Iterable | None = None, total: int | None = None) -> tqdm:
    interval = 0.2 if sys.stderr.isatty() else 10  # a log file keeps every redrawing
    return tqdm(steps, description, total, delay=5, mininterval=interval)
