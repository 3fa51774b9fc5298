"""Measuring the separability of one setting."""

from collections.abc import Hashable, Iterable

import numpy as np

from metaprobe.analyses.separability import Options
from metaprobe.analyses.separability.measures import Measures, measure
from metaprobe.analyses.separability.sampling import draw_samples
from metaprobe.data.dataset import Dataset
from metaprobe.data.grouping import copies_in, group_examples
from metaprobe.foundation.errors import at
from metaprobe.pipeline.job import Job


def measure_separability(job: Job) -> None:
    dataset, vectors, seed = job.dataset(), job.vectors(), job.params["seed"]

    def examples(rows: np.ndarray) -> Dataset:
        return dataset.select(train=rows).with_inputs(vectors[rows])

    def repeats(rows: np.ndarray) -> Iterable[Hashable]:
        """By text where there is one, so that every layer and model draws the same samples."""
        if dataset.texts is None:
            return examples(rows).inputs()
        targets = map(np.ndarray.tobytes, dataset.columns["targets"][rows])
        return zip(dataset.shown[rows], targets, strict=True)

    def groups(rows: np.ndarray) -> np.ndarray:
        return group_examples(examples(rows)).groups

    options = Options(**{key: job.params[key] for key in Options.model_fields})
    with at(f"The config's section `separability`, for the task {job.setting.task}"):
        codes = dataset.codes[dataset.train]
        samples = draw_samples(codes, dataset.classes, repeats, groups, options, seed)
    # Paraphrases may be near copies in this layer, though their words are not.
    copies, rows = np.zeros(len(codes), int), np.unique(samples.rows)
    copies[rows] = copies_in(examples(rows), vectors[rows])
    parts = [measure(own, samples, seed, copies=copies) for own in job.by_head(vectors)]
    job.notes += [*samples.notes, *{note for own in parts for note in own.notes(samples.per_label)}]
    found = Measures(*map(np.concatenate, zip(*parts, strict=True)))  # each head's pairs in turn
    arrays = {"rows": samples.rows, "labels": samples.labels, "pairs": samples.pairs}
    job.save_arrays("separability", arrays | found._asdict(), classes=dataset.classes)
