"""Reading a file with the reader of its format."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from metaprobe.data.dataset import Dataset
from metaprobe.data.example import Example
from metaprobe.data.formats import TABLES
from metaprobe.data.readers import brat, conll, conllu, spert, tabular, vectors
from metaprobe.data.spec import TaskSpec
from metaprobe.foundation.errors import InputError

READERS: dict[str, Callable[[Path, TaskSpec], Iterable[Example] | Dataset]] = {
    **dict.fromkeys(TABLES, tabular.read_table),
    "conllu": conllu.read_conllu,
    "conll": conll.read_conll,
    "spert": spert.read_spert,
    "brat": brat.read_brat,
    "vectors": vectors.read_vectors,
}


def read_file(spec: TaskSpec) -> Dataset:
    """The examples in the file, or in the file of each label, that `spec` names as `train`."""
    if isinstance(spec.train, dict):
        return Dataset.concatenate([read_file(spec.for_label(*own)) for own in spec.train.items()])
    path = Path(spec.path)
    found = READERS[spec.file_format](path, spec)
    dataset = found if isinstance(found, Dataset) else Dataset.from_examples(spec.task_unit, found)
    if not len(dataset):
        raise InputError(f"{path} has no examples. Check the file and the task's `columns`.")
    return replace(dataset, prompt=spec.prompt)
