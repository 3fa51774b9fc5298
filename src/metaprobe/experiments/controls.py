"""Probes beside the controls that say whether their accuracy means anything."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from metaprobe.classifiers.baselines import lexical
from metaprobe.classifiers.probes import PROBES, train_probes
from metaprobe.corpora.dataset import Dataset
from metaprobe.corpora.example import Example
from metaprobe.errors import InputError
from metaprobe.experiments.statistics import interval, resamples, weighted_mean

# Where the online code's blocks end, as shares of the training set (Voita and Titov 2020).
BLOCKS = (0.001, 0.002, 0.004, 0.008, 0.016, 0.032, 0.0625, 0.125, 0.25, 0.5, 1.0)
MIN_EXAMPLES = 10


@dataclass(frozen=True)
class Controls:
    """Measures one task. Training rows are shuffled once, and a prefix's first tenth validates."""

    dataset: Dataset
    seeds: int
    seed: int
    device: str | None

    def measure(
        self,
        vectors: np.ndarray,
        random_vectors: np.ndarray | None,
        *,
        selectivity: bool,
        description_length: bool,
    ) -> list[dict]:
        """A row for each probe and each baseline. `random_vectors` come from an untrained model."""
        dataset, codes = self.dataset, self.dataset.codes
        if dataset.n_train < MIN_EXAMPLES:
            raise InputError(
                f"Controls need {MIN_EXAMPLES} training examples, not {dataset.n_train}."
            )
        has_text = dataset.unit != "vector"
        counts = resamples(len(codes[dataset.test]), self.seed)

        def accuracy(correct: np.ndarray, name: str = "accuracy") -> dict[str, float]:
            return interval(name, weighted_mean(correct, counts))

        gold, majority = codes[dataset.test], np.bincount(codes[dataset.train]).argmax()
        rows: list[dict] = [{"method": "majority", **accuracy(gold == majority)}]
        if has_text:
            guesses = lexical(dataset.examples, codes, np.arange(dataset.n_train))[dataset.test]
            rows.append({"method": "lexical", **accuracy(guesses.argmax(axis=1) == gold)})
        for probe in PROBES:
            for suffix, inputs in (("", vectors), (", random model", random_vectors)):
                if inputs is None:
                    continue
                correct, validation = self._score(probe, inputs, codes)
                row = {"method": probe + suffix, **accuracy(correct), "validation": validation}
                if selectivity and has_text:
                    control, _ = self._score(probe, inputs, self.control_codes)
                    row |= accuracy(correct - control, "selectivity")
                if description_length:
                    bits = self.online_code(probe, inputs)
                    uniform = dataset.n_train * np.log2(len(dataset.classes))
                    row |= {"code_kilobits": bits / 1000, "compression": uniform / bits}
                rows.append(row)
        return rows

    @cached_property
    def control_codes(self) -> np.ndarray:
        """One random label for each word type, at the task's own rates (Hewitt and Liang 2019)."""
        real = self.dataset.codes[self.dataset.train]
        types = [_word_type(example) for example in self.dataset.examples]
        drawn = {
            word: np.random.default_rng([self.seed, zlib.crc32(word.encode())]).choice(real)
            for word in set(types)
        }
        return np.array([drawn[word] for word in types])

    def online_code(self, probe: str, vectors: np.ndarray) -> float:
        """Bits to send the training labels, each block by a probe trained on those before it."""
        order, codes = self._order(), self.dataset.codes
        ends = sorted({max(MIN_EXAMPLES, round(share * len(order))) for share in BLOCKS})
        bits = ends[0] * np.log2(len(self.dataset.classes))
        for known, end in pairwise(ends):
            log_probabilities = self._train(probe, vectors, codes, order[:known])
            block = order[known:end]
            bits -= log_probabilities[:, block, codes[block]].sum(axis=1).mean() / np.log(2)
        return float(bits)

    def _order(self) -> np.ndarray:
        return np.random.default_rng(self.seed).permutation(self.dataset.n_train)

    def _score(
        self, probe: str, vectors: np.ndarray, codes: np.ndarray
    ) -> tuple[np.ndarray, float]:
        """Each test example's share of right answers over the seeds; and validation accuracy."""
        order = self._order()
        correct = (self._train(probe, vectors, codes, order).argmax(axis=2) == codes).mean(axis=0)
        return correct[self.dataset.test], float(correct[_split(order)[1]].mean())

    def _train(
        self, probe: str, vectors: np.ndarray, codes: np.ndarray, rows: np.ndarray
    ) -> np.ndarray:
        return train_probes(
            probe,
            vectors,
            codes,
            *_split(rows),
            replicates=range(self.seeds),
            seed=self.seed,
            device=self.device,
        )


def _split(rows: np.ndarray) -> Sequence[np.ndarray]:
    validation, train = np.split(rows, [max(2, len(rows) // 10)])
    return train, validation


def _word_type(example: Example) -> str:
    """The last word of the first target, which is its head as a rule; or a sentence's first."""
    position = example.targets[0][1] - 1 if example.targets else 0
    start, end = example.sentence.words[position]
    return example.sentence.text[start:end].casefold()
