"""Size limits, so that work which would exhaust memory or time is refused before it starts."""

from typing import NamedTuple

from metaprobe.errors import InputError

MAX_MEMORY_GB = 16
MAX_OVERLAPPING = 100_000
WORKING_MEMORY = 1.2e9  # bytes that all threads together may spend on Gram matrices and the like


class Limits(NamedTuple):
    max_memory_gb: float = MAX_MEMORY_GB
    max_overlapping: int = MAX_OVERLAPPING

    def check_memory(self, what: str, n_bytes: float) -> None:
        needed = (n_bytes + WORKING_MEMORY) / 1e9
        if needed > self.max_memory_gb:
            raise InputError(
                f"{what} would need about {needed:.1f} GB, and `max_memory_gb` is "
                f"{self.max_memory_gb:g}. Raise it, or use fewer examples."
            )

    def check_merging(self, n_points: int, width: int) -> None:
        if n_points > self.max_overlapping:
            # This extrapolates quadratically from the part-of-speech benchmark at 64 dimensions.
            minutes = 0.5 * (n_points / 16_860) ** 2 * max(1, width / 64) ** 0.5
            raise InputError(
                f"{n_points:,} points belong to labels whose hulls overlap, and `max_overlapping` "
                f"is {self.max_overlapping:,}. Merging them would take roughly {minutes:.2g} "
                "minutes or more. Raise the limit, or use fewer examples."
            )


DEFAULT_LIMITS = Limits()
