"""Size limits, so that work which would exhaust memory or time is refused before it starts."""

from math import comb
from typing import NamedTuple

from metaprobe.foundation.errors import InputError
from metaprobe.foundation.memory import FEWER_LABELS, TooLarge, require_memory
from metaprobe.foundation.progress import forecasts

MAX_MEMORY_GB = 16
MAX_OVERLAPPING = 100_000
WORKING_MEMORY = 1.2e9  # bytes that all threads together may spend on Gram matrices and the like
LONG_SECONDS = 30  # work that should take longer is announced


def merging_seconds(n_points: int, width: int) -> float:
    """Roughly how long the points of overlapping labels take to merge, on one core.

    The terms are each merge's own cost, the passes over all the points, and the refused pairs of
    clusters, which are many in few dimensions. They are fitted to the benchmarks `overlap` and
    `overlap_scale`.
    """
    each = 2e-4 + 4e-7 * width
    return n_points * each + n_points**2 * (1.6e-10 * width + 2e-6 / width**2)


class Limits(NamedTuple):
    max_memory_gb: float = MAX_MEMORY_GB
    max_overlapping: int = MAX_OVERLAPPING

    def check_memory(self, what: str, n_bytes: float, remedy: str = "Use fewer examples") -> None:
        needed = (n_bytes + WORKING_MEMORY) / 1e9
        if needed > self.max_memory_gb:
            raise TooLarge(
                f"{what} would need about {needed:.1f} GB, and `max_memory_gb` is "
                f"{self.max_memory_gb:g}. {remedy}; or raise that limit."
            )
        require_memory(what, n_bytes, remedy)

    def check_labels(self, count: int, threads: int) -> None:
        """Each pair of labels has its distance in Python's containers, and its task in a pool."""
        pairs = comb(count, 2)
        what = f"Comparing the {pairs:,} pairs of {count:,} labels"
        self.check_memory(what, pairs * (600 if threads == 1 else 2200), FEWER_LABELS)

    def check_merging(self, n_points: int, width: int) -> None:
        """Refuse too many points, and say how long merging will take if that is long."""
        seconds = merging_seconds(n_points, width)
        message = (
            f"{n_points:,} points belong to labels whose hulls overlap, and merging them takes "
            f"about {max(1, round(seconds / 60)):,} min. The quick ways are `separability`, which "
            "needs no clusters, and fewer examples (`max_train` in a study)."
        )
        if n_points > self.max_overlapping:
            raise InputError(
                f"{message} To merge them all, raise `max_overlapping`, which is "
                f"{self.max_overlapping:,}."
            )
        if seconds > LONG_SECONDS:
            forecasts.warning(message)


DEFAULT_LIMITS = Limits()
