"""A threshold for a false-positive rate, from the scores of held-out negatives."""

import math
from typing import Self

import numpy as np
from scipy.special import betaincinv

from metaprobe.foundation.errors import InputError

# The scores come from probes that are only like the final one, so each counts for this much.
WORTH = 0.5


class Threshold(float):
    """A score above which an example counts as positive. It can be used as any float.

    Attributes
    ----------
    fpr : float
        The expected false-positive rate, on new negatives like those of training.
    fpr_low : float
        The lower end of that rate's 95% interval.
    fpr_high : float
        The upper end of that rate's 95% interval.
    negatives : int
        The number of held-out negatives that placed the threshold.
    """

    fpr: float
    fpr_low: float
    fpr_high: float
    negatives: int

    @classmethod
    def _among(cls, negatives: np.ndarray, groups: np.ndarray, fpr: float) -> Self:
        if not 0 < fpr < 1:
            raise InputError(f"`fpr` is {fpr}. Give a share between 0 and 1, such as 0.01.")
        sizes = np.unique(groups, return_counts=True)[1]
        if len(sizes) < (needed := math.ceil(1 / fpr - 1 - 1e-9)):
            raise InputError(
                f"A false-positive rate of {fpr:g} needs {needed} independent negatives, and "
                f"training has {len(sizes)}, where a group counts as one. Give more, or an `fpr` "
                f"of {math.ceil(1000 / (len(sizes) + 1)) / 1000:g} or higher."
            )
        rank = int(fpr * (len(negatives) + 1) + 1e-9)
        found = cls(np.sort(negatives)[-rank])
        found.fpr, found.negatives = rank / (len(negatives) + 1), len(negatives)
        # Clopper and Pearson's interval, for as many negatives as the groups are worth (Kish).
        count = WORTH * sizes.sum() ** 2 / np.square(sizes).sum()
        above, below = found.fpr * count, (1 - found.fpr) * count
        found.fpr_low = float(betaincinv(above, below + 1, 0.025))
        found.fpr_high = float(betaincinv(above + 1, below, 0.975))
        return found
