"""A target that gives each example one label. It is judged by AUROC, over the pairs of labels."""

from collections.abc import Collection

import numpy as np
import pandas as pd
from scipy.special import expit

from metaprobe.analyses.controls.targets.base import Answers, Detection, Target, Truth
from metaprobe.analyses.controls.targets.detection import detection_columns
from metaprobe.data.dataset import Dataset
from metaprobe.learners import probe_training
from metaprobe.learners.linear import log_prior
from metaprobe.statistics.estimates import AUROC, BRIER, Estimate, Interval, Measure
from metaprobe.statistics.intervals import mean_interval
from metaprobe.statistics.metrics import Examples, brier_merits, log_odds
from metaprobe.statistics.verdicts import TOO_FEW

NEARLY_NONE = 0.02  # of the examples of a label
SATURATED = 0.99  # if both AUROCs are above this and cannot be told apart, the Brier score decides


class Classes(Target):
    measures = (AUROC,)
    second_opinion = BRIER
    ranking = AUROC, "validation_brier"
    prior_method = "majority"
    has_control_task = True

    def prior_outputs(self, dataset: Dataset) -> np.ndarray:
        return log_prior(dataset.codes[dataset.train], len(dataset.classes))

    def scores(self, outputs: np.ndarray) -> np.ndarray:
        return log_odds(outputs.mean(axis=0))

    def example_columns(self, dataset: Dataset, rows: np.ndarray, outputs: np.ndarray) -> dict:
        return {
            "label": dataset.columns["labels"][rows],
            "predicted": np.array(dataset.classes, object)[outputs.mean(axis=0).argmax(axis=1)],
            "correct": (outputs.argmax(axis=2) == dataset.codes[rows]).mean(axis=0),
            "memorised": np.nan,
        }

    def stored_values(self, rows: pd.DataFrame, names: list[str]) -> np.ndarray:
        return pd.Index(names).get_indexer(rows.label)

    def validation_values(self, dataset: Dataset, rows: np.ndarray) -> np.ndarray:
        """A label that is too rare to be in every fold has no say."""
        codes, counts = dataset.codes[rows], np.bincount(dataset.codes[dataset.train])
        is_common = counts[codes] >= min(probe_training.FOLDS, np.sort(counts)[-2])
        return np.where(is_common, codes, -1)

    def validation_columns(self, dataset: Dataset, rows: np.ndarray, outputs: np.ndarray) -> dict:
        codes, counts = dataset.codes[rows], np.bincount(dataset.codes[dataset.train])
        examples = Examples(self.validation_values(dataset, rows), rows)
        merits = brier_merits(self.scores(outputs), codes, counts)
        return {
            "validation": (outputs.argmax(axis=2) == codes).mean(),
            "validation_brier": 1 - examples.balanced_mean(merits),
        }

    def parts(self, names: list[str]) -> list[dict]:
        return [{}]

    def estimates(self, measure: Measure, truth: Truth, scores: np.ndarray) -> list[Estimate]:
        examples = Examples(truth.values, truth.groups)
        if measure is BRIER:
            training_shares = expit(truth.prior.astype(np.float64))
            return [examples.balanced_estimate(brier_merits(scores, truth.values, training_shares))]
        return [examples.auroc_estimate(examples.placements(scores))]

    def overall(self, table: pd.DataFrame) -> pd.DataFrame:
        return table

    def table_columns(
        self, truth: Truth, answers: Answers, part: int, detection: Detection, is_trained: bool
    ) -> dict:
        examples, correct = Examples(truth.values, truth.groups), _correct(answers)
        accuracy = examples.accuracy(correct)
        found: dict = accuracy.named("accuracy")
        found |= examples.balanced_accuracy(correct).named("balanced_accuracy")
        if len(truth.names) == 2:
            first, second = (name in detection.positive for name in truth.names)
            code = 0 if first and not second else 1
            marks = Examples(np.where(examples.is_known, truth.values == code, -1), truth.groups)
            found |= detection_columns(marks, answers, code, detection.fpr)
            found["positive"] = truth.names[code]
        if not is_trained:
            return found
        if answers.rows.memorised.notna().all():
            memorised = answers.rows.memorised.to_numpy()
            found |= _paired(truth, correct - memorised).named("selectivity")
        found |= Interval(*np.subtract(accuracy, 1 / len(truth.names))).named("over_chance")
        return found | {"only_answer": _only_answer(truth.values, answers.rows.predicted)}

    def lead_columns(self, truth: Truth, probe: Answers, controls: dict[str, Answers]) -> dict:
        best = max(controls, key=lambda name: _correct(controls[name]).mean())
        lead = _paired(truth, _correct(probe) - _correct(controls[best]))
        return {"best_control": best} | lead.named("lead")

    def verdict_columns(self, truth: Truth, answers: Answers, is_unseen: np.ndarray) -> dict:
        examples = Examples(truth.values[is_unseen], truth.groups[is_unseen])
        balanced = examples.balanced_accuracy(_correct(answers)[is_unseen])
        return balanced.named("balanced_accuracy") | {"labels": examples.n_labels}

    def difference_columns(self, truth: Truth, one: Answers, other: Answers, count: int) -> dict:
        return _paired(truth, _correct(one) - _correct(other), count).named("accuracy_difference")

    def is_saturated(self, estimates: Collection[Estimate]) -> bool:
        return all(estimate.value + AUROC.chance > SATURATED for estimate in estimates)

    def remarks(self, verdict: pd.Series, probe: pd.Series, methods: pd.DataFrame) -> str:
        text = ""
        if verdict.reason != TOO_FEW:
            text += f" The probe's balanced accuracy is {verdict.balanced_accuracy:.1f}%."
        if pd.notna(probe.only_answer):
            text += f" It answers {probe.only_answer} for almost every example."
        return text

    def fault_beyond_ranking(self, verdict: pd.Series) -> str:
        is_chance = verdict.balanced_accuracy_low <= 100 / verdict.labels
        return "its answers are not clearly better than chance" if is_chance else ""


def _correct(answers: Answers) -> np.ndarray:
    """For each example, the share of the seeds that give the right label."""
    return answers.rows.correct.to_numpy()


def _paired(truth: Truth, differences: np.ndarray, comparisons: int = 1) -> Interval:
    return Interval(*mean_interval(differences, truth.groups, comparisons=comparisons, binary=True))


def _only_answer(codes: np.ndarray, predicted: pd.Series) -> str | None:
    """The label that a probe gives to nearly every example of each label, if there is one."""
    answer = predicted.mode()[0]
    shares = (predicted == answer).groupby(codes).mean()
    return answer if len(shares) > 1 and shares.min() > 1 - NEARLY_NONE else None
