"""A task, from its name and its entry in the config to a split and reviewed dataset."""

from pathlib import Path

import numpy as np

from metaprobe.data.catalogue import DIGITS, DOMAIN_TASK, TASKS
from metaprobe.data.dataset import Dataset
from metaprobe.data.domains import read_domain
from metaprobe.data.formats import read_file
from metaprobe.data.review import review
from metaprobe.data.spec import DomainSpec, TaskSpec
from metaprobe.data.splits import cap, hold_out, without_labels
from metaprobe.data.vectors import vector_dataset
from metaprobe.errors import InputError, Note


def read_task(
    name: str, spec: TaskSpec, *, corpora: Path, seed: int, domain: DomainSpec | None = None
) -> Dataset:
    """The task called `name`: from the files in `spec` if it has any, or else the catalogue's."""
    random = np.random.default_rng(seed)
    dataset = _read_own(spec) if spec.train else _read_catalogue(name, corpora, seed, domain)
    if spec.test and not len(dataset.rows("test")):
        raise InputError(f"`ignore_labels` leaves no example of {spec.test}. Check its labels.")
    if not len(dataset.rows("test")):
        dataset = hold_out(dataset, spec.test_fraction, random)
    dataset = cap(dataset, spec.max_train, spec.max_test, random)
    if len(dataset.classes) < 2:
        raise InputError(
            f"Task {name!r} has the labels {dataset.classes} in training, and needs at least two. "
            "Check its label column, `test_fraction` and `max_train`."
        )
    return dataset.with_notes(review(dataset))


def _read_own(spec: TaskSpec) -> Dataset:
    parts = {"train": read_file(spec)}
    if spec.test:
        as_first = {"train": spec.test, "train_labels": spec.test_labels}
        parts["test"] = read_file(spec.model_copy(update={**as_first, "format": spec.file_format}))
        if spec.file_format == "vectors" and len({p.size["width"] for p in parts.values()}) > 1:
            raise InputError(
                f"{spec.train} has {parts['train'].size['width']} dimensions and {spec.test} has "
                f"{parts['test'].size['width']}. Both must come from the same model."
            )
    dataset = Dataset.join(parts).with_notes(
        Note("unused key", f"`{key}` has no effect on {spec.train}. Remove it")
        for key in spec.unused_keys
    )
    return without_labels(dataset, spec.ignore_labels) if spec.ignore_labels else dataset


def _read_catalogue(name: str, corpora: Path, seed: int, domain: DomainSpec | None) -> Dataset:
    if task := TASKS.get(name):
        splits = {"train": task.read(corpora, "train"), "test": task.read(corpora, "test")}
        return Dataset.join({k: Dataset.from_examples(task.unit, v) for k, v in splits.items()})
    if name == DIGITS:
        from sklearn.datasets import load_digits

        images, digits = load_digits(return_X_y=True)
        origins = [f"digits, row {row}" for row in range(1, len(digits) + 1)]
        return vector_dataset(images.astype(np.float32), list(map(str, digits)), origins, DIGITS)
    dataset, audit = read_domain(name.removeprefix(DOMAIN_TASK), domain, corpora, seed)
    return dataset.with_notes([Note("audit", str(audit))])
