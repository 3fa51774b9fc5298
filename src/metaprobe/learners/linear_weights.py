"""A trained linear probe's arrays, for any kind of target."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from metaprobe.foundation.artefacts import Arrays
from metaprobe.foundation.errors import InputError
from metaprobe.learners.linear import LinearFit
from metaprobe.statistics.thresholds import Threshold

_NONE = np.empty((0, 0), np.float32)


class LinearWeights(NamedTuple):
    """What a probe needs in order to score new vectors and to place a threshold.

    Attributes
    ----------
    logits : (labels or columns, width + 1): the weights on the vectors as given, and the bias.
    left_out : (n, labels): each training row's log odds of each label, by a probe that did not see
        it. It is empty unless there are two classes, or several labels for one example.
    has_label : (n, labels): whether the row has that label.
    groups : (n,): each row's group.
    """

    logits: np.ndarray
    left_out: np.ndarray = _NONE
    has_label: np.ndarray = _NONE
    groups: np.ndarray = _NONE

    @classmethod
    def of_classes(cls, fit: LinearFit, codes: np.ndarray, groups: np.ndarray) -> "LinearWeights":
        if not len(fit.left_out):
            return cls(fit.logits)
        scores = np.outer(fit.left_out, [-1, 1]).astype(np.float32)
        return cls(fit.logits, scores, codes[:, None] == np.arange(2), groups)

    @classmethod
    def of_labels(
        cls, fits: Sequence[LinearFit], values: np.ndarray, groups: np.ndarray
    ) -> "LinearWeights":
        logits = np.array([fit.logits[1] - fit.logits[0] for fit in fits])
        scores = np.column_stack([fit.left_out for fit in fits]).astype(np.float32)
        return cls(logits, scores, values > 0, groups)

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "LinearWeights":
        return cls(**arrays)

    @property
    def arrays(self) -> Arrays:
        return {name: array for name, array in self._asdict().items() if array.size}

    def reordered(self, order: np.ndarray) -> "LinearWeights":
        """With its labels in another order."""
        if not self.left_out.size:
            return self._replace(logits=self.logits[order])
        columns = self.left_out[:, order], self.has_label[:, order]
        return LinearWeights(self.logits[order], *columns, self.groups)

    def threshold(self, code: int, fpr: float) -> Threshold:
        """On the log odds of the label with this code."""
        if not self.left_out.size:
            raise InputError(
                "This probe has no held-out negatives. A threshold needs a probe of two labels, or "
                'of target="multilabel", that this version of metaprobe has trained.'
            )
        is_negative = ~self.has_label[:, code]
        return Threshold._among(self.left_out[is_negative, code], self.groups[is_negative], fpr)
