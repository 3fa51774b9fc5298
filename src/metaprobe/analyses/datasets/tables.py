"""The tables of the tasks' sizes and of the warnings."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from metaprobe.analyses.datasets import Plan
from metaprobe.data.dataset import Dataset
from metaprobe.foundation.artefacts import read_stamp
from metaprobe.freshness.steps import stamp_paths
from metaprobe.pipeline.job import Job
from metaprobe.pipeline.study import Study
from metaprobe.report import published
from metaprobe.report.tables import Tables
from metaprobe.report.wording import excerpt, listing

SHORT = 90  # characters


def data(job: Job, plan: Plan) -> Tables:
    study, rows, examples, tested = job.study, [], [], []
    standard = {setting.task for setting in study.settings() if study.is_standard(setting)}
    for task, path in zip(study.tasks, job.inputs["examples"], strict=True):
        dataset, stamp = Dataset.load(path)
        info = stamp.info
        examples += [(task, *own) for own in _label_examples(dataset)]
        tested += [(task, *test_set) for test_set in _test_examples(dataset)]
        sizes = {split: info["size"][split] for split in ("train", "test")}
        others = {k: n for k, n in info.get("splits", {}).items() if k not in sizes}
        sizes["test"] -= sum(others.values())
        sizes["labels"] = len(info["classes"])
        figures = published.DATASETS.get(task, ()) if task in standard else ()
        rows.append({"task": task, "unit": info["unit"], **sizes})
        rows[-1] |= published.columns(sizes, figures)
        if others:
            rows[-1]["other_sets"] = ", ".join(f"{name}: {n}" for name, n in others.items())
    of_tests = ["task", "test", "examples", "source", "label", "text"]
    return {
        "datasets": pd.DataFrame(rows).convert_dtypes(),
        "label_examples": pd.DataFrame(examples, columns=["task", "label", "examples", "text"]),
        "test_examples": pd.DataFrame(tested, columns=of_tests),
    }


def _test_examples(dataset: Dataset) -> Iterator[tuple[str, int, str, str, str]]:
    """Each test set's name, size and source, and the label and the text of its first example."""
    training_files = _files(dataset.origins[dataset.train])
    for name, rows in dataset.test_sets.items():
        files, first = _files(dataset.origins[rows]), rows[0]
        source = f"{'held out ' if files <= training_files else ''}from {listing(sorted(files), 3)}"
        label = dataset.columns["labels"][first] if dataset.target == "classes" else ""
        text = "" if dataset.texts is None else excerpt(dataset.quoted[first])
        yield name, len(rows), source, label, text


def _files(origins: Iterable[str]) -> set[str]:
    """The names of the files in origins such as "data/train.csv, line 3"."""
    return {Path(path).name for path in {origin.partition(", ")[0] for origin in origins}}


def _label_examples(dataset: Dataset) -> list[tuple[str, int, str]]:
    """Each label, its count, and its first example that is short enough to read at a glance.

    For numbers, there are three examples, and their values stand in place of a label.
    """
    quoted = [""] * dataset.n_train if dataset.texts is None else dataset.quoted[dataset.train]
    order = np.argsort([max(len(text), SHORT) for text in quoted], kind="stable")
    if dataset.target == "continuous":
        named = (
            [
                f"{name} {value:.4g}"
                for name, value in zip(dataset.classes[:4], dataset.values[row], strict=False)
            ]
            for row in order[:3]
        )
        return [
            (", ".join(own), 1, excerpt(quoted[row]))
            for own, row in zip(named, order, strict=False)
        ]
    found = []
    for code, label in enumerate(dataset.classes):
        has_it = (
            dataset.codes == code if dataset.target == "classes" else dataset.values[:, code] > 0
        )
        rows = order[has_it[order]]
        found.append((label, len(rows), excerpt(quoted[rows[0]])))
    return sorted(found, key=lambda own: -own[1])


def _unlike_poolings(study: Study) -> Iterator[tuple[str, str, str]]:
    """`auto` may pool two models differently, which looks like a difference between the models."""
    used: dict[str, dict[str, str]] = defaultdict(dict)
    for setting in study.analyses.embedded:
        task, model = setting.task, setting.model
        if read_stamp(study.examples(task)).info["unit"] == "sentence":
            stamp = read_stamp(*study.paths([setting], "vectors.json"))
            if setting.site == "residual" or model not in used[task]:
                used[task][model] = stamp.info["sentence_pooling"]
    for task, poolings in used.items():
        is_chosen = all(study.model(model).sentence_pooling != "auto" for model in poolings)
        if len(set(poolings.values())) > 1 and not is_chosen:
            listed = ", ".join(f"{model}: {pooling}" for model, pooling in poolings.items())
            detail = f"the models pool sentences differently ({listed}). To compare them alike, "
            yield task, "poolings differ", detail + "give each the same `sentence_pooling`"


def warnings(job: Job, plan: Plan) -> Tables:
    rows = []
    for path, where in plan.all_noted.items():
        # Every matrix in the folder of a forward pass has the same notes.
        stamp = read_stamp(stamp_paths(Path(path))[0])
        rows += [(where, *note) for note in stamp.info["notes"]]
    rows += _unlike_poolings(job.study)
    table = pd.DataFrame(list(dict.fromkeys(rows)), columns=["where", "kind", "detail"])
    alike = table.groupby(["kind", "detail"], sort=False, as_index=False)
    return {"warnings": alike.agg({"where": ", ".join})[table.columns]}
