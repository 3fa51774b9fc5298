"""What a kind of target must say, for its scores to become estimates, verdicts and sentences."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd

from metaprobe.data.dataset import Dataset
from metaprobe.learners.linear_weights import LinearWeights
from metaprobe.statistics.estimates import Estimate, Measure

SCORE = "score:"  # before a label or column, as the name of its column of scores


class Truth(NamedTuple):
    """The right answers for some examples.

    Attributes
    ----------
    values : for classes, each example's code, which is -1 if training lacks its label. For another
        target, (examples, columns).
    groups : each example's group.
    names : the labels, or the columns.
    prior : for each of the `names`, the score of the method that knows only the training mean.
    """

    values: np.ndarray
    groups: np.ndarray
    names: list[str]
    prior: np.ndarray

    def of(self, rows: np.ndarray) -> "Truth":
        return self._replace(values=self.values[rows], groups=self.groups[rows])


class Answers(NamedTuple):
    """One method's answers at one place, with a row for each test example.

    Attributes
    ----------
    scores : (examples, names): log odds, or predicted numbers.
    rows : the stored rows that hold them, with the target's `example_columns`.
    weights : the method's weights, if it is the linear probe that is stored.
    """

    scores: np.ndarray
    rows: pd.DataFrame
    weights: LinearWeights | None = None


class Detection(NamedTuple):
    """The false-positive rate to flag at, and the labels that count as positive."""

    fpr: float
    positive: Collection[str] = ()


class Target(ABC):
    """A kind of target. It is judged in *parts*: one for classes, or each column and their mean.

    Attributes
    ----------
    measures : those that the tables give. The first ignores the scores' scale, and decides.
    second_opinion : a measure that can disagree with the first about two layers.
    ranking : the measure that chooses the best layer on validation rows, and the column of the
        error that settles its ties.
    prior_method : the name of the method that knows only the training mean.
    has_control_task : whether selectivity and description length are defined for it.
    """

    measures: ClassVar[tuple[Measure, ...]]
    second_opinion: ClassVar[Measure | None] = None
    ranking: ClassVar[tuple[Measure, str]]
    prior_method: ClassVar[str]
    has_control_task: ClassVar[bool] = False

    @property
    def deciding(self) -> Measure:
        return self.measures[0]

    # From a method's outputs, which are (seeds, examples, names), to its stored scores.

    @abstractmethod
    def prior_outputs(self, dataset: Dataset) -> np.ndarray:
        """One output for each label or column, from the training targets alone."""

    @abstractmethod
    def scores(self, outputs: np.ndarray) -> np.ndarray:
        """(examples, names), averaged over the seeds."""

    @abstractmethod
    def example_columns(self, dataset: Dataset, rows: np.ndarray, outputs: np.ndarray) -> dict:
        """What is stored beside the scores of these rows. It includes their right answers."""

    @abstractmethod
    def stored_values(self, rows: pd.DataFrame, names: list[str]) -> np.ndarray:
        """`Truth.values`, from stored rows."""

    @abstractmethod
    def validation_values(self, dataset: Dataset, rows: np.ndarray) -> np.ndarray:
        """`Truth.values` for the rows that choose the layer."""

    @abstractmethod
    def validation_columns(self, dataset: Dataset, rows: np.ndarray, outputs: np.ndarray) -> dict:
        """The error that `ranking` names, and any other figure on those rows, for each part."""

    # From scores to tables.

    @abstractmethod
    def parts(self, names: list[str]) -> list[dict]:
        """The columns that name each part. The last part speaks for the whole target."""

    @abstractmethod
    def estimates(self, measure: Measure, truth: Truth, scores: np.ndarray) -> list[Estimate]:
        """One for each part."""

    @abstractmethod
    def overall(self, table: pd.DataFrame) -> pd.DataFrame:
        """The rows of the part that speaks for the whole target."""

    def table_columns(
        self, truth: Truth, answers: Answers, part: int, detection: Detection, is_trained: bool
    ) -> dict:
        """Further figures on a method. `is_trained` says that it learned from vectors."""
        return {}

    def lead_columns(self, truth: Truth, probe: Answers, controls: dict[str, Answers]) -> dict:
        """Further figures that set a probe against the controls."""
        return {}

    def verdict_columns(self, truth: Truth, answers: Answers, is_unseen: np.ndarray) -> dict:
        """Further figures beside a verdict."""
        return {}

    def difference_columns(self, truth: Truth, one: Answers, other: Answers, count: int) -> dict:
        """Further figures on two layers, with intervals that hold among `count` comparisons."""
        return {}

    def is_saturated(self, estimates: Collection[Estimate]) -> bool:
        """Whether the deciding measure is too near its best to tell these layers apart."""
        return False

    # From tables to sentences. Each begins with a space, or is empty.

    def remarks(self, verdict: pd.Series, probe: pd.Series, methods: pd.DataFrame) -> str:
        """What to add to a verdict. `probe` is its row among the `methods` of its test set."""
        return ""

    def fault_beyond_ranking(self, verdict: pd.Series) -> str:
        """What is wrong with the answers of a probe that ranks the examples well, if anything."""
        return ""


def columns_with(rows: pd.DataFrame, prefix: str) -> pd.DataFrame:
    """The columns such as "score:<name>", under their names."""
    names = [name for name in rows.columns if name.startswith(prefix)]
    return rows[names].set_axis([name.removeprefix(prefix) for name in names], axis=1)
