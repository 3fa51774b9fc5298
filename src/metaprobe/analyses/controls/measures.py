"""Probes beside the controls that say whether their accuracy means anything."""

from dataclasses import dataclass

import numpy as np

from metaprobe.analyses.controls.leads import PROBES, RANDOM_MODEL
from metaprobe.analyses.controls.selectivity import control_codes, why_meaningless
from metaprobe.data.dataset import Dataset
from metaprobe.errors import InputError
from metaprobe.models.baselines import lexical
from metaprobe.models.probe_training import MIN_EXAMPLES, ProbeTraining
from metaprobe.progress import progress
from metaprobe.statistics import grouped_resamples, interval, weighted_mean


@dataclass(frozen=True)
class Controls:
    """Measures one task. Examples of one sentence stay together, in splits and in resamples."""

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
        """A row for each probe and each baseline. `random_vectors` come from an untrained model.

        For paired comparisons across layers, a row also has each test example's share of right
        answers (`correct`) and the number of its sentence (`sentences`).
        """
        dataset, codes = self.dataset, self.dataset.codes
        has_text, n_classes = dataset.texts is not None, len(dataset.classes)
        sentences = dataset.group_ids(vectors)
        groups = _training_groups(dataset, sentences)
        training = ProbeTraining(groups, n_classes, self.seeds, self.seed, self.device)
        gold, counts = codes[dataset.test], grouped_resamples(sentences[dataset.test], self.seed)
        chance = (gold >= 0) / n_classes

        def mean(name: str, values: np.ndarray) -> dict[str, float]:
            return interval(name, weighted_mean(values, counts))

        def row(method: str, correct: np.ndarray) -> dict:
            return {
                "method": method,
                **mean("accuracy", correct),
                "correct": correct.astype(float),
                "sentences": sentences[dataset.test],
            }

        def code(method: str, inputs: np.ndarray) -> dict[str, float]:
            if not description_length:
                return {}
            bits = training.online_code(method, inputs, codes)
            uniform = dataset.n_train * np.log2(n_classes)
            return {"code_kilobits": bits / 1000, "compression": uniform / bits}

        majority = np.bincount(codes[dataset.train]).argmax()
        rows = [row("majority", gold == majority) | code("majority", vectors)]
        if has_text:
            guesses = lexical(dataset, codes, np.arange(dataset.n_train))[dataset.test]
            rows.append(row("lexical", guesses.argmax(axis=1) == gold))
        control = control_codes(dataset, self.seed) if selectivity and has_text else None
        obstacle = None if control is None else why_meaningless(dataset, control)
        models = {"": vectors} | ({} if random_vectors is None else {RANDOM_MODEL: random_vectors})
        for probe, suffix in progress("probes", [(p, s) for p in PROBES for s in models]):
            correct, validation = training.score(probe, models[suffix], codes)
            found = row(probe + suffix, correct) | {"validation": validation}
            if obstacle:
                found |= interval("selectivity", np.array([np.nan])) | {"no_selectivity": obstacle}
            elif control is not None:
                memorised, _ = training.score(probe, models[suffix], control, validate=False)
                found |= mean("selectivity", correct - memorised)
            rows.append(found | code(probe, models[suffix]) | mean("over_chance", correct - chance))
        return rows


def _training_groups(dataset: Dataset, sentences: np.ndarray) -> np.ndarray:
    """Which training examples must stay together, so that validation is like the test.

    That is each sentence's, unless most test examples come from training sentences too.
    """
    groups = sentences[dataset.train]
    if np.isin(sentences[dataset.test], groups).mean() > 0.5:
        groups = np.arange(dataset.n_train)
    if dataset.n_train < MIN_EXAMPLES or len(np.unique(groups)) < 3:
        raise InputError(
            f"Controls need {MIN_EXAMPLES} training examples from 3 sentences or more, and this "
            f"task has {dataset.n_train} from {len(np.unique(groups))}. Give it more, or take "
            "`controls` out of its `analyses`."
        )
    return groups
