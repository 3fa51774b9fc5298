"""What a linear probe's own threshold does on a test set."""

import numpy as np

from metaprobe.foundation.errors import InputError
from metaprobe.learners.linear_weights import LinearWeights
from metaprobe.statistics.metrics import Examples


def threshold_columns(
    probe: LinearWeights | None, code: int, fpr: float, examples: Examples, scores: np.ndarray
) -> dict[str, float]:
    """`scores` are the log odds of the probe's label `code`, which is 1 among the `examples`.

    It is empty if training has too few negatives to place a threshold for this rate.
    """
    if probe is None:
        return {}
    try:
        threshold = probe.threshold(code, fpr)
    except InputError:
        return {}
    return (
        {"threshold": float(threshold)}
        | examples.rate(0, scores > threshold).named("threshold_fpr")
        | examples.rate(1, scores > threshold).named("threshold_recall")
    )
