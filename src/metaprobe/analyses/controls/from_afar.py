"""Checking one layer's probes from afar, wherever they might get a "yes" or an "inverted"."""

from functools import cache

import numpy as np

from metaprobe.data.preparation import Prepared
from metaprobe.learners.probes import Probe
from metaprobe.statistics.estimates import Estimate, Interval
from metaprobe.statistics.neighbourhoods import FROM_AFAR, Afar

# The check is spared where a probe is less than half way to being clear of chance.
HALF_AS_WIDE = 1 / 4


class CheckFromAfar:
    def __init__(self, examples: Prepared, vectors: np.ndarray) -> None:
        self.examples, self.vectors = examples, vectors
        self._afar, self._correlations = Afar(examples.rows_of(vectors)), cache(self._correlate)

    def columns(self, probe: Probe, test: str, estimates: list[Estimate]) -> dict[str, list[float]]:
        """For each part of the target, the correlation on the side of the probe's estimate."""
        sides = [estimate.interval(inflation=HALF_AS_WIDE).side_of() for estimate in estimates]
        found = [
            self._of_part(probe, test, part, side) if side else Interval()
            for part, side in enumerate(sides)
        ]
        return dict(
            zip(Interval().named(FROM_AFAR), map(list, zip(*found, strict=True)), strict=True)
        )

    def _of_part(self, probe: Probe, test: str, part: int, side: int) -> Interval:
        """The curved kernel is tried only where the linear one, which all probes share, fails."""
        linear = self._correlations(test, side, False)[part]
        if probe.is_linear or linear.side_of() == side:
            return linear
        return self._correlations(test, side, True)[part]

    def _correlate(self, test: str, side: int, is_curved: bool) -> list[Interval]:
        rows = self.examples.rows_of(self.vectors, test)
        by_column = self.examples.dataset.target != "classes"
        return self._afar.correlations(rows, side, by_column=by_column, is_curved=is_curved)
