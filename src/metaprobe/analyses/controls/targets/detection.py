"""How well scores flag one label, at a low false-positive rate."""

from contextlib import suppress

import numpy as np

from metaprobe.analyses.controls.targets.base import Answers
from metaprobe.foundation.errors import InputError
from metaprobe.statistics.metrics import Examples


def detection_columns(examples: Examples, answers: Answers, code: int, fpr: float) -> dict:
    """The best recall of the label `code`, and what the linear probe's own threshold does.

    Among the `examples`, that label has the code 1 and the others 0. The threshold is left out if
    training has too few negatives to place one for this rate.
    """
    scores = answers.scores[:, code]
    found = examples.recall_at_fpr(np.outer(scores, [-1, 1]), 1, fpr).named("recall_at_fpr")
    found["fpr"] = fpr
    if answers.weights is not None:
        with suppress(InputError):
            found["threshold"] = float(threshold := answers.weights.threshold(code, fpr))
            found |= examples.rate(0, scores > threshold).named("threshold_fpr")
            found |= examples.rate(1, scores > threshold).named("threshold_recall")
    return found
