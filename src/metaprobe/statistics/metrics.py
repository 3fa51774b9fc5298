"""Judging a classifier by the scores that it gave to test examples.

Every interval here treats the examples of a group as one. Its variance includes that of one more,
imagined, group whose outcome is random, so that a perfect score on eight groups is not reported as
certain. With many groups the intervals are the usual ones: Wilson's for a share, and DeLong's for
an AUROC.
"""

from functools import cached_property

import numpy as np
from scipy.special import bdtr, logsumexp, softmax, stdtrit

from metaprobe.statistics.estimates import AUROC, Estimate, Interval
from metaprobe.statistics.intervals import MIN_GROUPS

CHANCE = AUROC.chance
# In cross-validation, each of two examples helps to score the other. Where there is nothing to
# learn, that can double the variance.
CROSS_VALIDATED = 2.0


def log_odds(logits: np.ndarray) -> np.ndarray:
    """(n, labels): each label's log odds against all the others.

    They rank the examples as the probabilities do, but are not rounded to 0 or 1 when confident.
    """
    rows, leaders = np.arange(len(logits)), logits.argmax(axis=1)
    shifted = logits - logits.max(axis=1, keepdims=True).astype(np.float64)
    shares = np.exp(shifted)
    scores = shifted - np.log(np.maximum(shares.sum(axis=1, keepdims=True) - shares, 1))
    shifted[rows, leaders] = -np.inf
    scores[rows, leaders] = -logsumexp(shifted, axis=1)
    return scores.astype(np.float32)


def brier_merits(scores: np.ndarray, codes: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """1 − Brier / 2 for each example, with the labels weighed equally.

    Each probability is first divided by its label's count in training, and they are rescaled.
    """
    errors = softmax(-np.logaddexp(0, -scores.astype(np.float64)) - np.log(counts), axis=1)
    errors[np.arange(len(codes)), codes] -= 1
    return 1 - np.square(errors).sum(axis=1) / 2


class Examples:
    """Some test examples: the code of each one's label, and its group.

    A negative code is a label that training lacks. It counts against the accuracies, and is left
    out of the measures that need its score.
    """

    def __init__(self, codes: np.ndarray, groups: np.ndarray) -> None:
        self.codes, self.groups = codes, np.unique(groups, return_inverse=True)[1]
        self.is_known = codes >= 0
        self._labels = _Strata(codes[self.is_known], self.groups[self.is_known])

    @property
    def n_groups(self) -> int:
        return self._labels.n_groups

    @property
    def n_labels(self) -> int:
        return len(self._labels.sizes)

    def accuracy(self, correct: np.ndarray) -> Interval:
        return _Strata(np.zeros_like(self.codes), self.groups).share(correct)

    def balanced_accuracy(self, correct: np.ndarray) -> Interval:
        """The mean of the labels' recalls."""
        return _Strata(self.codes, self.groups).share(correct)

    def balanced_mean(self, values: np.ndarray) -> float:
        return self._labels.mean(values[self.is_known])

    def placements(self, scores: np.ndarray) -> np.ndarray:
        """The share of each other label's examples that each example is rightly ordered against.

        These are DeLong's (1988) placement values. Their mean over each label, and then over the
        labels, is the AUROC averaged over pairs of labels (Hand and Till 2001). Ties count half.
        """
        found = np.full(len(self.codes), CHANCE)
        if self.n_labels < 2:
            return found
        codes, weights = self.codes[self.is_known], self._labels.weights
        sums = np.zeros(len(codes))
        for code in np.unique(codes):
            is_own = codes == code
            ranks = np.unique(scores[self.is_known, code], return_inverse=True)[1]
            own, others = (np.bincount(ranks, weights * side) for side in (is_own, ~is_own))
            above, below = 1 - own.cumsum() + own / 2, others.cumsum() - others / 2
            sums += np.where(is_own, below[ranks], above[ranks])
        found[self.is_known] = sums / (2 * (self.n_labels - 1))
        return found

    def auroc(self, placements: np.ndarray, comparisons: int = 1, inflation: float = 1) -> Interval:
        return AUROC.interval(self.auroc_estimate(placements), comparisons, inflation)

    def auroc_estimate(self, placements: np.ndarray) -> Estimate:
        """The AUROC less 0.5, from a method's placement values."""
        if self.n_labels < 2:
            return Estimate(np.nan, np.zeros(self.n_groups))
        # An example moves the AUROC both as a member of its label and as a rival of the others.
        gain, extra_gain = 2 / self.n_labels, 1 / (self.n_labels - 1)
        return self._labels.estimate(placements[self.is_known] - CHANCE, gain, extra_gain)

    def balanced_estimate(self, values: np.ndarray) -> Estimate:
        """The mean over labels of a value that runs from 0 to 1, or of a difference of two such."""
        if not self.n_labels:
            return Estimate(np.nan, np.zeros(0))
        gain = 1 / self.n_labels
        return self._labels.estimate(values[self.is_known], gain, gain)

    def variance_parts(self, values: np.ndarray) -> tuple[np.ndarray, float, float]:
        """Each group's influence on the sum of the labels' means, as `_Strata` has it."""
        return self._labels.variance_parts(values[self.is_known])

    def rate(self, code: int, is_flagged: np.ndarray) -> Interval:
        """The share of one label's examples that are flagged."""
        own = self.codes == code
        if not own.any():
            return Interval()
        return _Strata(self.codes[own], self.groups[own]).share(is_flagged[own])

    def recall_at_fpr(self, scores: np.ndarray, positive: int, fpr: float) -> Interval:
        """The best recall of a label at a threshold that at most `fpr` of the others exceed.

        The interval joins the doubt about the recall with that about the threshold. Too few
        negatives cannot show where a low rate's threshold lies, and the interval then starts at 0.
        """
        is_positive, own = self.codes == positive, scores[:, positive]
        is_negative = self.is_known & ~is_positive
        if not (is_positive.any() and is_negative.any()):
            return Interval()
        thresholds = np.r_[np.inf, np.sort(own[is_negative])[::-1], -np.inf]
        positives, negatives = (
            _Strata(self.codes[side], self.groups[side]) for side in (is_positive, is_negative)
        )

        def recall(false_positives: float) -> Interval:
            return positives.share(own[is_positive] > thresholds[int(false_positives + 1e-9) + 1])

        count, independent = is_negative.sum(), round(negatives.group_counts[0])
        found = recall(fpr * count)
        chances = bdtr(np.arange(independent + 1), independent, fpr)
        fewest, most = np.searchsorted(chances, [0.025, 0.975]) * count / independent
        strict, lax = recall(fewest - 1).value if fewest else 0, recall(most).value
        low = found.value - np.hypot(found.value - found.low, found.value - strict)
        high = found.value + np.hypot(found.high - found.value, lax - found.value)
        return Interval(found.value, *np.clip([low, high], 0, 1).tolist())


def auroc_of_label(has_label: np.ndarray, scores: np.ndarray, groups: np.ndarray) -> Estimate:
    """The AUROC less 0.5 of one label's scores. `has_label` is 1 or 0 for each example."""
    examples = Examples(has_label.astype(int), groups)
    return examples.auroc_estimate(examples.placements(np.column_stack([-scores, scores])))


class TestSet:
    """A test set. Its verdicts rest on the `unseen` examples, which training does not give away."""

    __test__ = False  # so that pytest does not take it for a test

    def __init__(self, codes: np.ndarray, groups: np.ndarray, seen: np.ndarray) -> None:
        self.seen, self.all = seen, Examples(codes, groups)
        self.unseen = Examples(codes[~seen], groups[~seen]) if seen.any() else self.all

    def placements(self, scores: np.ndarray) -> np.ndarray:
        """DeLong's placement values for the unseen test examples, from the scores of all."""
        return self.unseen.placements(scores[~self.seen])

    def columns(self, scores: np.ndarray, correct: np.ndarray) -> dict[str, float]:
        """The measures that every method gets."""
        auroc = self.all.auroc(self.all.placements(scores))
        unseen = self.unseen.auroc(self.placements(scores)) if self.seen.any() else auroc
        return (
            self.all.accuracy(correct).named("accuracy")
            | auroc.named("auroc")
            | self.all.balanced_accuracy(correct).named("balanced_accuracy")
            | {"seen": int(self.seen.sum())}
            | unseen.named("unseen_auroc")
        )


class _Strata:
    """Means that weigh each stratum equally, and their variance over groups (Obuchowski 1997)."""

    def __init__(self, strata: np.ndarray, groups: np.ndarray) -> None:
        _, self.strata, self.sizes = np.unique(strata, return_inverse=True, return_counts=True)
        distinct, self.groups = np.unique(groups, return_inverse=True)
        self.n_groups, self.weights = len(distinct), 1 / self.sizes[self.strata]

    @cached_property
    def group_counts(self) -> np.ndarray:
        """How many equal groups each stratum is worth (Kish's effective number)."""
        cells, sizes = np.unique(self.strata * self.n_groups + self.groups, return_counts=True)
        return self.sizes**2 / np.bincount(cells // self.n_groups, sizes**2)

    def mean(self, values: np.ndarray) -> float:
        return float(self._means(values).mean()) if len(values) else np.nan

    def share(self, values: np.ndarray) -> Interval:
        """Wilson's interval, for the number of independent examples that would vary as much."""
        share, count = self.mean(values), len(self.sizes)
        if self.n_groups < MIN_GROUPS:
            return Interval(share)
        groups, examples = (count**2 / np.sum(1 / own) for own in (self.group_counts, self.sizes))
        variance = self._variance(values) / count**2
        n = min(examples, (share * (1 - share) + 1 / groups) / (variance + 1 / groups**2))
        extra = stdtrit(self.n_groups - 1, 0.975) ** 2 / n
        reach = np.sqrt(extra * max(share * (1 - share), 0) + extra**2 / 4)
        ends = (share + extra / 2 + np.array([-reach, reach])) / (1 + extra)
        return Interval(share, *np.clip(ends.round(12), 0, 1).tolist())

    def estimate(self, values: np.ndarray, gain: float, extra_gain: float) -> Estimate:
        """The mean over strata, as if each had one more group whose value is uniformly random.

        A stratum's mean moves the result by `gain` times as much, and that group by `extra_gain`.
        """
        influences, squared_shares, freedom = self.variance_parts(values)
        extra_weight = extra_gain**2 * squared_shares
        return Estimate(self.mean(values), gain * influences, extra_weight, 1 / 12, freedom, 1)

    def variance_parts(self, values: np.ndarray) -> tuple[np.ndarray, float, float]:
        """Each group's influence; the squared shares of one more; and Satterthwaite's freedom."""
        shares = 1 / self.group_counts
        freedom = min(self.n_groups - 1, shares.sum() ** 2 / np.sum(shares**3))
        sums = np.bincount(self.groups, (values - self._means(values)[self.strata]) * self.weights)
        return sums, float(shares @ shares), freedom

    def _means(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.strata, values) / self.sizes

    def _variance(self, values: np.ndarray) -> float:
        """That of the sum of the strata's means."""
        sums = self.variance_parts(values)[0]
        return float(sums @ sums)
