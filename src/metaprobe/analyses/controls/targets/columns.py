"""Targets with columns: numbers, or several labels. Each column is judged, and so is their mean."""

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from metaprobe.analyses.controls import MEAN, TEXT_ALONE
from metaprobe.analyses.controls.targets.base import Answers, Detection, Target, Truth, columns_with
from metaprobe.analyses.controls.targets.detection import detection_columns
from metaprobe.data.dataset import Dataset
from metaprobe.report.methods import method_name
from metaprobe.report.verdict_sentences import with_interval
from metaprobe.report.wording import listing
from metaprobe.statistics import estimates
from metaprobe.statistics.estimates import AUROC, R2, SPEARMAN, Estimate, Measure
from metaprobe.statistics.metrics import Examples, auroc_of_label
from metaprobe.statistics.verdicts import TOO_FEW

TRUTH = "label:"  # before a column's name, as the name of its true values
_ESTIMATORS = {SPEARMAN: estimates.spearman, R2: estimates.r2, AUROC: auroc_of_label}


class _Columns(Target):
    def predictions(self, scores: np.ndarray) -> np.ndarray:
        """The scores on the scale of the true values."""
        return scores

    def scores(self, outputs: np.ndarray) -> np.ndarray:
        return outputs.mean(axis=0, dtype=np.float64)

    def example_columns(self, dataset: Dataset, rows: np.ndarray, outputs: np.ndarray) -> dict:
        columns = zip(dataset.classes, dataset.values[rows].T, strict=True)
        return {TRUTH + name: values for name, values in columns}

    def stored_values(self, rows: pd.DataFrame, names: list[str]) -> np.ndarray:
        return columns_with(rows, TRUTH).to_numpy()

    def validation_values(self, dataset: Dataset, rows: np.ndarray) -> np.ndarray:
        return dataset.tame_values[rows]

    def validation_columns(self, dataset: Dataset, rows: np.ndarray, outputs: np.ndarray) -> dict:
        errors = np.square(self.predictions(self.scores(outputs)) - dataset.tame_values[rows])
        by_column = errors.mean(axis=0).tolist()
        return {"validation_error": by_column + [errors.mean()] * (len(by_column) > 1)}

    def parts(self, names: list[str]) -> list[dict]:
        return [{"label": name} for name in (names if len(names) == 1 else [*names, MEAN])]

    def estimates(self, measure: Measure, truth: Truth, scores: np.ndarray) -> list[Estimate]:
        groups = np.unique(truth.groups, return_inverse=True)[1]
        columns = zip(truth.values.T, scores.T, strict=True)
        found = [_ESTIMATORS[measure](values, column, groups) for values, column in columns]
        return found if len(found) == 1 else [*found, estimates.mean_of(found)]

    def overall(self, table: pd.DataFrame) -> pd.DataFrame:
        is_mean = table.label == MEAN
        return table[is_mean] if is_mean.any() else table


class Continuous(_Columns):
    measures = (SPEARMAN, R2)
    second_opinion = R2
    ranking = R2, "validation_error"
    prior_method = "mean"

    def prior_outputs(self, dataset: Dataset) -> np.ndarray:
        return dataset.tame_values[dataset.train].mean(axis=0)

    def remarks(self, verdict: pd.Series, probe: pd.Series, methods: pd.DataFrame) -> str:
        """R², beside that of each control that reads the text."""
        if verdict.reason == TOO_FEW:
            return ""
        controls = methods[methods.role == TEXT_ALONE].drop_duplicates("method")
        others = [
            f"{row.r2:z.2f} from the {method_name(row.method)}" for row in controls.itertuples()
        ]
        beside = f", against {listing(others)}" if others else ""
        return f" The probe's R² is {with_interval(verdict, 'r2', 'z.2f')}{beside}."

    def fault_beyond_ranking(self, verdict: pd.Series) -> str:
        return "its numbers are further off than their mean is" if verdict.r2_high < 0 else ""


class Multilabel(_Columns):
    measures = (AUROC,)
    ranking = AUROC, "validation_error"
    prior_method = "majority"

    def predictions(self, scores: np.ndarray) -> np.ndarray:
        return expit(scores)

    def prior_outputs(self, dataset: Dataset) -> np.ndarray:
        return logit(dataset.values[dataset.train].mean(axis=0).clip(1e-9, 1 - 1e-9))

    def table_columns(
        self, truth: Truth, answers: Answers, part: int, detection: Detection, is_trained: bool
    ) -> dict:
        if part == len(truth.names):  # their mean
            return {}
        examples = Examples(truth.values[:, part].astype(int), truth.groups)
        balanced = examples.balanced_accuracy((answers.scores[:, part] > 0) == examples.codes)
        flagging = detection_columns(examples, answers, part, detection.fpr)
        return balanced.named("balanced_accuracy") | flagging
