import numpy as np
import pytest
from scipy.stats import spearmanr
from sklearn.metrics import r2_score, roc_auc_score

from metaprobe.statistics import estimates
from metaprobe.statistics.metrics import Examples, auroc_of_label

MEASURES = {estimates.r2: r2_score, estimates.spearman: lambda *both: spearmanr(*both).statistic}


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize("digits", [0, 6], ids=["ties", "no ties"])
def test_the_value_is_the_usual_one_and_the_variance_that_of_the_jackknife(measure, digits, random):
    groups = np.arange(400) // 2
    truth = (random.normal(size=200)[groups] + random.normal(size=400) / 2).round(digits)
    scores = (0.8 * truth + random.normal(size=400) / 2).round(digits)
    found = measure(truth, scores, groups)
    assert found.value == pytest.approx(MEASURES[measure](truth, scores))
    left_out = [MEASURES[measure](truth[groups != g], scores[groups != g]) for g in range(200)]
    assert found.influences @ found.influences == pytest.approx(199 * np.var(left_out), rel=0.1)


def test_the_auroc_of_one_label_is_that_of_two_classes(random):
    truth, groups = 1.0 * (random.random(200) < 0.1), np.arange(200) // 4
    scores, examples = truth + random.normal(size=200), Examples(truth.astype(int), groups)
    found = np.add(auroc_of_label(truth, scores, groups).interval(), 0.5)
    assert found[0] == pytest.approx(roc_auc_score(truth, scores))
    assert found == pytest.approx(examples.auroc(examples.placements(np.outer(scores, [-1, 1]))))


def test_the_interval_of_a_paired_difference_holds_the_truth(random):
    groups, held = np.arange(120) // 3, 0
    for _ in range(300):
        truth = random.normal(size=40)[groups]
        one, other = (truth + random.normal(size=40)[groups] for _ in range(2))
        both = [estimates.spearman(truth, scores, groups) for scores in (one, other)]
        held += not both[0].less(both[1]).interval().side_of()
    assert 0.94 <= held / 300 < 1


def test_what_is_undefined_is_left_out_of_a_mean():
    groups, rising = np.arange(8), np.arange(8.0)
    parts = [estimates.spearman(truth, rising, groups) for truth in (rising, np.ones(8))]
    assert np.isnan(parts[1].value) and estimates.mean_of(parts).value == pytest.approx(1)
    assert estimates.spearman(rising, np.ones(8), groups).value == 0
