"""Measuring the separability of one setting."""

from collections.abc import Hashable, Iterable

import numpy as np

from metaprobe.analyses.separability import Options
from metaprobe.analyses.separability.measures import measure
from metaprobe.analyses.separability.sampling import draw_samples
from metaprobe.arguments import row_digests
from metaprobe.errors import at
from metaprobe.pipeline.job import Job


def measure_separability(job: Job) -> None:
    dataset, vectors, seed = job.dataset(), job.vectors(), job.params["seed"]

    def repeats(rows: np.ndarray) -> Iterable[Hashable]:
        """By text where there is one, so that every layer and model draws the same samples."""
        if dataset.texts is None:
            keys = dataset.fingerprints
            return row_digests([vectors], rows) if keys is None else keys[rows]
        targets = map(np.ndarray.tobytes, dataset.columns["targets"][rows])
        return zip(dataset.shown[rows], targets, strict=True)

    is_grouped = dataset.texts is not None or dataset.groups is not None
    groups = dataset.group_ids()[dataset.train] if is_grouped else None
    options = Options(**{key: job.params[key] for key in Options.model_fields})
    with at(f"The config's section `separability`, for the task {job.setting.task}"):
        codes = dataset.codes[dataset.train]
        samples = draw_samples(codes, dataset.classes, repeats, groups, options, seed)
    found = measure(vectors, samples, seed)
    job.notes += [*samples.notes, *found.notes(samples.per_label)]
    arrays = {"rows": samples.rows, "labels": samples.labels, "pairs": samples.pairs}
    job.save_arrays("separability", arrays | found._asdict(), classes=dataset.classes)
