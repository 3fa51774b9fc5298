"""The controls that see only an example's text: its words, its characters and its length."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from metaprobe.analyses.controls.selectivity import control_codes, why_meaningless
from metaprobe.data.dataset import Dataset
from metaprobe.learners.baselines import TEXT_CONTROLS


@dataclass(frozen=True)
class TextControls:
    """The controls of one task. A split whose texts are None gets none of them."""

    dataset: Dataset
    seed: int

    @cached_property
    def splits(self) -> dict[str, np.ndarray]:
        """The rows of each split that has texts."""
        splits, texts = self.dataset.by_split, self.dataset.texts
        return {} if texts is None else {k: rows for k, rows in splits.items() if texts[rows[0]]}

    def logits(self, control: str, train: np.ndarray) -> np.ndarray:
        """(examples, labels), after learning from these rows. Examples with no text get zeros."""
        found = np.zeros((len(self.dataset), len(self.dataset.classes)))
        rows = np.concatenate(list(self.splits.values()))
        found[rows] = TEXT_CONTROLS[control](self._with_texts, self._with_texts.codes, train)
        return found

    @cached_property
    def control_task(self) -> np.ndarray:
        """Each example's code in the control task of selectivity, or -1 if it has no text."""
        found = np.full(len(self.dataset), -1)
        found[np.concatenate(list(self.splits.values()))] = self._control_codes
        return found

    def obstacle(self, test: str) -> str | None:
        """Why selectivity would mean nothing on a test set, if it would."""
        return why_meaningless(self._with_texts, self._control_codes, test)

    @cached_property
    def _with_texts(self) -> Dataset:
        return self.dataset.select(**self.splits)

    @cached_property
    def _control_codes(self) -> np.ndarray:
        return control_codes(self._with_texts, self.seed)
