"""Two labels as seen along their margin. The report draws this without loading the solvers."""

from typing import NamedTuple

import numpy as np


class MarginView(NamedTuple):
    """Some points of two labels in a plane whose first axis crosses the margin, with 0 halfway."""

    plane: np.ndarray
    is_second: np.ndarray
    is_support: np.ndarray
    width: float

    @property
    def is_partial(self) -> bool:
        """Whether some points lie past their edge, as when the margin is between two clusters."""
        return bool((np.where(self.is_second, 1, -1) * self.plane[:, 0] < 0.499 * self.width).any())
