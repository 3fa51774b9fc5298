"""Reading a file with the reader of its format."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from metaprobe.data.dataset import Dataset
from metaprobe.data.example import Example
from metaprobe.data.formats import TABLES
from metaprobe.data.readers import conll, spert, tabular, vectors
from metaprobe.data.spec import TaskSpec
from metaprobe.foundation.errors import InputError

READERS: dict[str, Callable[[Path, TaskSpec], Iterable[Example] | Dataset]] = {
    **dict.fromkeys(TABLES, tabular.read_table),
    "conllu": conll.read_conllu,
    "conll": conll.read_conll,
    "spert": spert.read_spert,
    "vectors": vectors.read_vectors,
}


def read_file(spec: TaskSpec) -> Dataset:
    """The examples in the file that `spec` names as `train`."""
    path = Path(str(spec.train))
    found = READERS[spec.file_format](path, spec)
    dataset = found if isinstance(found, Dataset) else Dataset.from_examples(spec.task_unit, found)
    if not len(dataset):
        raise InputError(f"{path} has no examples. Check the file and the task's `columns`.")
    return replace(dataset, prompt=spec.prompt)
