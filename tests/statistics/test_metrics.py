"""AUROC and the other measures, against scikit-learn, DeLong's formula and a bootstrap."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, softmax
from sklearn.metrics import balanced_accuracy_score, roc_auc_score, roc_curve

from metaprobe.statistics.metrics import Examples, log_odds
from metaprobe.statistics.verdicts import judge


def drawn(random, shares, n, shift=1.0):
    codes = random.choice(len(shares), n, p=shares)
    return codes, random.normal(size=(n, len(shares))) + shift * np.eye(len(shares))[codes]


def lead(examples, one, other):
    first, second = (examples.auroc_estimate(placed(examples, logits)) for logits in (one, other))
    return first.less(second).interval()


def ungrouped(codes):
    return Examples(codes, np.arange(len(codes)))


def placed(examples, logits):
    return examples.placements(log_odds(logits))


@pytest.mark.parametrize("shares", [(0.5, 0.5), (0.97, 0.03), (0.7, 0.2, 0.1), (0.125,) * 8])
def test_the_auroc_is_scikit_learns(random, shares):
    codes, logits = drawn(random, shares, 400)
    logits, examples = logits[random.integers(60, size=400)], ungrouped(codes)  # with ties
    shares = softmax(logits, axis=1)
    theirs = roc_auc_score(codes, shares if len(shares.T) > 2 else shares[:, 1], multi_class="ovo")
    assert examples.auroc(placed(examples, logits)).value == pytest.approx(theirs)
    np.testing.assert_allclose(expit(log_odds(logits)), shares, atol=1e-6)


def test_confident_scores_keep_their_order():
    logits = np.c_[np.zeros(4), [900, 901, 902, 903]]
    examples = ungrouped(np.array([0, 0, 1, 1]))
    assert examples.auroc(placed(examples, logits)).value == 1


def test_the_paired_interval_is_delongs(random):
    codes, one = drawn(random, (0.7, 0.3), 1500)
    other = one + random.normal(size=one.shape)

    def wins(logits):
        scores = logits[:, 1] - logits[:, 0]
        return 1.0 * (scores[codes == 1, None] > scores[codes == 0])

    examples = ungrouped(codes)
    for pairs, ours in (
        (wins(one), examples.auroc(placed(examples, one))),
        (
            wins(one) - wins(other),
            lead(examples, one, other),
        ),
    ):
        error = np.hypot(stats.sem(pairs.mean(axis=0)), stats.sem(pairs.mean(axis=1)))
        assert ours.value == pytest.approx(pairs.mean())
        assert ours.high - ours.value == pytest.approx(1.96 * error, rel=0.02)


def test_with_groups_and_several_labels_it_is_a_bootstraps(random):
    codes, one = drawn(random, (0.5, 0.3, 0.2), 200)
    groups = np.repeat(np.arange(200), 3)
    codes, one = codes[groups], one[groups] + 0.3 * random.normal(size=(600, 3))
    other = one + random.normal(size=(200, 3))[groups]

    def difference(rows):
        first, second = (softmax(logits[rows], axis=1) for logits in (one, other))
        return np.subtract(
            *(roc_auc_score(codes[rows], p, multi_class="ovo") for p in (first, second))
        )

    samples = (3 * random.integers(200, size=(200, 1)) + range(3) for _ in range(200))
    spread = np.std([difference(rows.ravel()) for rows in samples])
    examples = Examples(codes, groups)
    ours = lead(examples, one, other)
    assert ours.value == pytest.approx(difference(slice(None)))
    assert ours.high - ours.value == pytest.approx(1.96 * spread, rel=0.15)


@pytest.mark.parametrize("right", [0, 150, 290, 300])
def test_the_interval_of_an_accuracy_is_wilsons(right):
    found = ungrouped(np.arange(300) % 2).accuracy(1.0 * (np.arange(300) < right))
    theirs = stats.binomtest(right, 300).proportion_ci(method="wilson")
    assert found == pytest.approx((right / 300, *theirs), abs=5e-4)


def test_a_perfect_score_on_a_few_groups_has_a_wide_interval():
    groups = np.repeat(np.arange(8), 50)
    examples = Examples(groups % 2, groups)
    perfect = examples.auroc(placed(examples, np.eye(2)[groups % 2]))
    assert perfect.value == 1 and 0.5 < perfect.low < 0.8
    for share in (examples.accuracy, examples.balanced_accuracy):
        assert 0.5 < share(np.ones(400)).low < 0.7
        assert share(np.arange(400) > 0).low < 0.7  # one error does not make the groups many


def test_balanced_accuracy_and_recall_are_scikit_learns(random):
    codes, logits = drawn(random, (0.8, 0.2), 2000)
    examples, guesses = ungrouped(codes), logits.argmax(axis=1)
    found = examples.balanced_accuracy(guesses == codes).value
    assert found == pytest.approx(balanced_accuracy_score(codes, guesses))
    scores = log_odds(logits.round(1))
    rates, recalls, _ = roc_curve(codes, scores[:, 1], drop_intermediate=False)
    for fpr in (0.01, 0.1):
        assert examples.recall_at_fpr(scores, 1, fpr).value == recalls[rates <= fpr].max()


@pytest.mark.parametrize("n", [60, 1000])
def test_the_interval_of_a_recall_holds_the_truth(random, n):
    truth, held = stats.norm.sf(stats.norm.isf(0.05) - 2**0.5), []
    for _ in range(150):
        codes, logits = drawn(random, (0.5, 0.5), n)
        found = ungrouped(codes).recall_at_fpr(log_odds(logits), 1, 0.05)
        held.append(found.low <= truth <= found.high)
    assert np.mean(held) > 0.92


@pytest.mark.parametrize("counts", [(30, 30), (196, 4), (99, 1), (4, 4), (40, 9, 3, 2, 1, 1, 1)])
def test_noise_is_seldom_called_anything(random, counts):
    examples = ungrouped(np.repeat(np.arange(len(counts)), counts))
    trials = (random.normal(size=(sum(counts), len(counts))) for _ in range(300))
    found = [judge(examples.auroc_estimate(placed(examples, logits))).verdict for logits in trials]
    assert found.count("yes") <= 15 and found.count("inverted") <= 15


def test_a_verdict_needs_every_control_that_works_to_be_beaten(random):
    codes, logits = drawn(random, (0.5, 0.5), 300, shift=2)
    examples = ungrouped(codes)
    good, weak, noise = (
        placed(examples, logits + s * random.normal(size=(300, 2))) for s in (0, 2, 99)
    )

    def outcome(probe, **controls):
        rivals = {name: examples.auroc_estimate(control) for name, control in controls.items()}
        found = judge(examples.auroc_estimate(probe), rivals)
        return found.verdict, found.reason, found.control

    assert outcome(good, a=noise) == ("yes", "above every control", "chance")
    assert outcome(good, a=noise, b=weak) == ("yes", "above every control", "b")
    assert outcome(good, a=good, b=weak) == ("unclear", "not clearly above a control", "a")
    assert outcome(weak, a=good) == ("unclear", "below a control", "a")
    assert outcome(1 - good, a=good)[0] == "inverted"
    few = ungrouped(np.array([0, 0, 1, 1]))
    assert judge(few.auroc_estimate(np.ones(4))).reason == "too few examples"
