"""Probes beside the controls that say whether their accuracy means anything."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from metaprobe.analyses.controls.leads import PROBES, RANDOM_MODEL
from metaprobe.analyses.controls.selectivity import control_codes, why_meaningless
from metaprobe.data.dataset import VALIDATION, Dataset
from metaprobe.errors import InputError, Note
from metaprobe.memory import require_scores_fit
from metaprobe.models.baselines import lexical
from metaprobe.models.probe_training import MIN_EXAMPLES, ProbeTraining
from metaprobe.progress import progress
from metaprobe.statistics import grouped_resamples, interval, weighted_mean

NEARLY_NONE = 0.02  # of the examples of a label
BELOW_CHANCE = Note(
    "control below chance",
    "the words alone do worse than chance, as when a test sentence has a near copy with another "
    "label in training. That misleads the probes too. Keep each set of copies on one side: by "
    "`columns.group` in a study, or by `groups` in a notebook",
)


class Measured(NamedTuple):
    """The results of one layer.

    Attributes
    ----------
    rows : one for each probe and baseline, on each test set. For paired comparisons, a row also has
        each test example's share of right answers (`correct`) and its group (`sentences`).
    logits : the linear probe's weights and biases, if it was trained.
    notes : what makes the controls misleading.
    """

    rows: list[dict]
    logits: np.ndarray | None
    notes: list[Note]


class TestSet(NamedTuple):
    """`rows` are in the dataset, and `counts` are the resamples of their `groups`."""

    name: str
    rows: np.ndarray
    groups: np.ndarray
    counts: np.ndarray

    def mean(self, name: str, values: np.ndarray) -> dict[str, float]:
        """`values` has one number for every row of the dataset."""
        return interval(name, weighted_mean(values[self.rows], self.counts))

    def row(self, method: str, correct: np.ndarray) -> dict:
        found = {"method": method, "test": self.name, **self.mean("accuracy", correct)}
        return found | {"correct": correct[self.rows].astype(float), "sentences": self.groups}


@dataclass(frozen=True)
class Controls:
    """Measures one task. Examples of one sentence stay together, in splits and in resamples.

    A test set whose texts are None gets no controls that need them. With `named_groups`, the
    dataset's groups are the user's, and stay whole in validation even if the test set splits them.
    """

    dataset: Dataset
    seeds: int
    seed: int
    device: str | None
    probes: tuple[str, ...] = PROBES
    named_groups: bool = False

    def measure(
        self,
        vectors: np.ndarray,
        random_vectors: np.ndarray | None,
        *,
        selectivity: bool,
        description_length: bool,
    ) -> Measured:
        """`random_vectors` come from an untrained model."""
        dataset, codes, n_classes = self.dataset, self.dataset.codes, len(self.dataset.classes)
        require_scores_fit("The probes", len(dataset), n_classes, arrays=4)
        sentences = dataset.group_ids(vectors)
        groups = _training_groups(dataset, sentences, self.named_groups)
        training = ProbeTraining(groups, n_classes, self.seeds, self.seed, self.device)
        tests = list(self._tests(sentences))
        with_text = [test for test in tests if test.name in self._text_splits]
        obstacles = {t.name: self._obstacle(t.name) for t in with_text if selectivity}

        def code(method: str, inputs: np.ndarray) -> dict[str, float]:
            if not description_length:
                return {}
            bits = training.online_code(method, inputs, codes)
            uniform = dataset.n_train * np.log2(n_classes)
            return {"code_kilobits": bits / 1000, "compression": uniform / bits}

        def by_row(correct: np.ndarray) -> np.ndarray:
            return np.pad(correct, (dataset.n_train, 0))

        is_majority = codes == np.bincount(codes[dataset.train]).argmax()
        length = code("majority", vectors)
        rows = [test.row("majority", is_majority) | length for test in tests]
        rows += [test.row("lexical", self._lexical_guesses == codes) for test in with_text]
        models = {"": vectors} | ({} if random_vectors is None else {RANDOM_MODEL: random_vectors})
        logits, official = None, dataset.rows(VALIDATION)
        for probe, suffix in progress("probes", list(product(self.probes, models))):
            scored = training.score(probe, models[suffix], codes, validate=not len(official))
            correct, length = by_row(scored.correct), code(probe, models[suffix])
            validation = correct[official].mean() if len(official) else scored.validation
            logits = scored.logits if probe + suffix == "linear" else logits
            if None in obstacles.values():
                control = self._spread(self._control_codes)
                memorised = training.score(probe, models[suffix], control, validate=False).correct
            for test in tests:
                found = test.row(probe + suffix, correct) | {"validation": validation}
                if obstacle := obstacles.get(test.name):
                    found |= interval("selectivity", np.array([np.nan]))
                    found |= {"no_selectivity": obstacle}
                elif test.name in obstacles:
                    found |= test.mean("selectivity", correct - by_row(memorised))
                over_chance = test.mean("over_chance", correct - (codes >= 0) / n_classes)
                answer = {"only_answer": self._only_answer(test, correct)}
                rows.append(found | length | over_chance | answer)
        lexical_rows = (r for r in rows if (r["method"], r["test"]) == ("lexical", "test"))
        is_misleading = any(row["accuracy_high"] < 1 / n_classes for row in lexical_rows)
        return Measured(rows, logits, [BELOW_CHANCE] if is_misleading else [])

    def _only_answer(self, test: TestSet, correct: np.ndarray) -> str | None:
        """The label that a probe gets right here, if it misses nearly all the others."""
        labels, right = self.dataset.columns["labels"][test.rows], correct[test.rows]
        recalls = {label: right[labels == label].mean() for label in dict.fromkeys(labels)}
        *others, best = sorted(recalls, key=recalls.__getitem__)
        is_only = others and recalls[best] > 1 - NEARLY_NONE and recalls[others[-1]] < NEARLY_NONE
        return best if is_only else None

    def _tests(self, sentences: np.ndarray) -> Iterator[TestSet]:
        for name, rows in self.dataset.test_sets.items():
            yield TestSet(
                name, rows, sentences[rows], grouped_resamples(sentences[rows], self.seed)
            )

    @cached_property
    def _text_splits(self) -> dict[str, np.ndarray]:
        """The rows of each split that has texts."""
        splits, texts = self.dataset.by_split, self.dataset.texts
        return {} if texts is None else {k: rows for k, rows in splits.items() if texts[rows[0]]}

    @cached_property
    def _texts(self) -> Dataset:
        return self.dataset.select(**self._text_splits)

    def _spread(self, codes: np.ndarray) -> np.ndarray:
        """Codes for the rows that have texts, as codes for all rows, with -1 for the others."""
        found = np.full(len(self.dataset), -1)
        found[np.concatenate(list(self._text_splits.values()))] = codes
        return found

    @cached_property
    def _lexical_guesses(self) -> np.ndarray:
        shares = lexical(self._texts, self._texts.codes, np.arange(self.dataset.n_train))
        return self._spread(shares.argmax(axis=1))

    @cached_property
    def _control_codes(self) -> np.ndarray:
        return control_codes(self._texts, self.seed)

    def _obstacle(self, test: str) -> str | None:
        return why_meaningless(self._texts, self._control_codes, test)


def _training_groups(dataset: Dataset, sentences: np.ndarray, is_named: bool) -> np.ndarray:
    """Which training examples must stay together, so that validation is like the test.

    That is each group's. Without named groups it is each sentence's, unless most test examples
    come from training sentences too.
    """
    groups = sentences[dataset.train]
    tested = sentences[dataset.test]
    if not is_named and np.isin(tested, groups).sum() > len(tested) / 2:
        groups = np.arange(dataset.n_train)
    if dataset.n_train < MIN_EXAMPLES or len(np.unique(groups)) < 3:
        raise InputError(
            f"Controls need {MIN_EXAMPLES} training examples from 3 sentences or groups, and this "
            f"task has {dataset.n_train} from {len(np.unique(groups))}. Give it more. In a "
            "study, you can also take `controls` out of its `analyses`."
        )
    return groups
