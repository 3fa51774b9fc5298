"""Labelling a file with a fitted setting, for `metaprobe predict`."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from metaprobe.data.columns import Columns
from metaprobe.data.dataset import Dataset
from metaprobe.data.example import Example
from metaprobe.data.formats import files_at, format_of
from metaprobe.data.labels import one_spelling
from metaprobe.data.readers.conllu import UNSPECIFIED
from metaprobe.data.readers.files import read_file
from metaprobe.data.readers.text import place, read_lines
from metaprobe.data.spec import TaskSpec, TestFile
from metaprobe.foundation.arrays import first_seen
from metaprobe.foundation.artefacts import atomic, write_text
from metaprobe.foundation.errors import InputError, MissingColumn, require_file
from metaprobe.foundation.schema import parse
from metaprobe.prediction.setting import FittedSetting
from metaprobe.report.formats import to_tsv

WRITERS = {
    ".tsv": lambda table, path: path.write_text(to_tsv(table), "utf-8", newline=""),
    ".csv": lambda table, path: path.write_text(to_tsv(table, ","), "utf-8", newline=""),
    ".jsonl": lambda table, path: table.to_json(
        path, orient="records", lines=True, force_ascii=False
    ),
    ".parquet": lambda table, path: table.to_parquet(path, index=False),
}


def predict_file(
    setting: FittedSetting,
    path: Path,
    columns: Mapping[str, str],
    method: str | None,
    neighbours: int,
) -> pd.DataFrame:
    """As `FittedSetting.predict`, with each example's `origin`, and any `gold` label."""
    require_file("FILE", files_at(str(path))[0])
    method, known = setting._checked(method, neighbours), setting._stored.dataset
    stored = setting._stored.stamps["examples"].info
    task = setting._spec.model_copy(update={"layer_axis": stored.get("layer_axis")})
    dataset = read_examples(task, path, columns, known.unit)
    if (dataset.vectors is None) == (known.unit == "vector"):
        kind = "ready vectors" if known.unit == "vector" else "text"
        raise InputError(f"The task {setting.task} was fitted on {kind}, and {path} is not that.")
    if dataset.vectors is None:
        table = setting._predict(replace(dataset, prompt=known.prompt), method, neighbours)
    else:
        layer, depth = setting.layer, dataset.vectors.depth
        if depth not in (0, expected := stored.get("depth", 0)):
            raise InputError(
                f"{path} has {depth + 1} layers, and the task's vectors have {expected + 1}. Give "
                f"them with the same axes as those, or give layer {layer} alone."
            )
        vectors = np.empty(dataset.vectors.shape, np.float32)
        dataset.vectors.copy(min(layer, depth), vectors)
        table = setting._label(setting._ready(vectors), method, neighbours)
        if dataset.ids is not None:
            table.insert(0, "id", dataset.ids)
    given = set(dataset.columns.get("labels", ())) - {None, UNSPECIFIED}
    if given and known.target == "classes":
        spellings = one_spelling(given, [*setting.classes, *task.ignored])
        gold = [spellings.get(label, label) for label in dataset.columns["labels"]]
        table.insert(table.columns.get_loc("predicted"), "gold", np.array(gold, object))
        if unknown := sorted(set(spellings.values()) - {*setting.classes, *task.ignored}):
            warnings.warn(
                f"{path} has labels that training lacks, {unknown[:10]}, which count as errors. "
                f"The study's are {setting.classes[:10]}.",
                stacklevel=2,
            )
    return table.assign(origin=dataset.origins)


def write_page(setting: FittedSetting, path: Path, columns: Mapping[str, str], page: Path) -> None:
    """A page that shows the linear probe's score of every token of the file's texts."""
    require_file("FILE", files_at(str(path))[0])
    known = setting._stored.dataset
    if known.unit == "vector":
        raise InputError(f"The task {setting.task} has ready vectors, and no tokens to show.")
    unit = known.unit if format_of(str(path)) else "sentence"
    dataset = replace(read_examples(setting._spec, path, columns, unit), prompt=known.prompt)
    # The examples of one sentence are shown once.
    rows = np.unique(first_seen(dataset.passages), return_index=True)[1]
    write_text(page, setting._highlight(dataset.select(train=rows)).to_html())


def read_examples(task: TaskSpec, path: Path, columns: Mapping[str, str], unit: str) -> Dataset:
    """Read it as the task's own files were, or else as plain text, one example on each line."""
    is_like_task = (
        Path(task.path).suffix == path.suffix and task.train and task.file_format != "lines"
    )
    if unit != "vector" and not (format_of(str(path)) or is_like_task):
        if unit != "sentence" or task.columns.text_pair or task.prompt.other_columns:
            needs = "the positions of its targets" if unit != "sentence" else "several columns"
            raise InputError(
                f"{path} would be read as plain text, but the task needs {needs}. Give a file like "
                "the task's own, with a suffix such as .tsv or .jsonl. It needs no labels."
            )
        numbered = enumerate(read_lines(path, task.encoding), 1)
        lines = [(number, line) for number, line in numbered if line.strip()]
        if not lines:
            raise InputError(f"{path} is empty. Put one text on each line.")
        tidy = str.strip if task.train is None or task.strips else str
        examples = (Example.from_offsets(tidy(line), (), None, place(path, n)) for n, line in lines)
        return Dataset.from_examples(unit, examples)
    test = TestFile(file=str(path))
    if columns:
        names = task.columns.model_dump() | {"text": task.column("text")} | dict(columns)
        header = task.header or not names["text"].isdecimal()
        test = TestFile(file=str(path), columns=parse(Columns, names), header=header)
    try:
        return read_file(task.for_test(test, unit, labelled=False))
    except MissingColumn as error:
        raise InputError(f"{error.cause} Name the right one, as in `--column text=NAME`.") from None


def require_writer(path: Path) -> None:
    if path.suffix.lower() not in (*WRITERS, ".html"):
        raise InputError(f"--output: give a name that ends in {', '.join(WRITERS)} or .html.")


def write(table: pd.DataFrame, path: Path) -> None:
    with atomic(path) as scratch:
        WRITERS[path.suffix.lower()](table, scratch)


def summary(setting: FittedSetting, table: pd.DataFrame) -> str:
    text = (
        f"Labelled {len(table)} example(s) with {table.method.iloc[0]}, fitted on "
        f"{setting._stored.setting}. {table.unfamiliar.sum()} of them are unlike any in training."
    )
    if "p_meaning" in table and "votes" in table.p_meaning.iloc[0]:
        text += " `p:<label>` is a share of classifiers' votes, not the chance of being right."
    if "gold" not in table:
        return text
    gold = table.gold
    rows = table[gold.notna() & ~gold.isin([*setting._spec.ignored, UNSPECIFIED])]
    if len(rows):
        right = (rows.gold == rows.predicted).sum()
        share = right / len(rows)
        text += f" {right} of the {len(rows)} that have a label are right ({share:.1%})."
    return text
