"""The tables of the tasks' sizes and of the warnings."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from metaprobe.analyses.datasets import Plan
from metaprobe.foundation.artefacts import read_stamp
from metaprobe.freshness.steps import stamp_paths
from metaprobe.pipeline.job import Job
from metaprobe.pipeline.study import Study
from metaprobe.report import published
from metaprobe.report.tables import Tables


def data(job: Job, plan: Plan) -> Tables:
    study, rows = job.study, []
    standard = {setting.task for setting in study.settings() if study.is_standard(setting)}
    for task, path in zip(study.tasks, job.inputs["examples"], strict=True):
        info = read_stamp(path).info
        sizes = {split: info["size"][split] for split in ("train", "test")}
        others = {k: n for k, n in info.get("splits", {}).items() if k not in sizes}
        sizes["test"] -= sum(others.values())
        sizes["labels"] = len(info["classes"])
        figures = published.DATASETS.get(task, ()) if task in standard else ()
        rows.append({"task": task, "unit": info["unit"], **sizes})
        rows[-1] |= published.columns(sizes, figures)
        if others:
            rows[-1]["other_sets"] = ", ".join(f"{name}: {n}" for name, n in others.items())
    return {"datasets": pd.DataFrame(rows).convert_dtypes()}


def _unlike_poolings(study: Study) -> Iterator[tuple[str, str, str]]:
    """`auto` may pool two models differently, which looks like a difference between the models."""
    used: dict[str, dict[str, str]] = defaultdict(dict)
    for setting in study.analyses.embedded:
        task, model, _ = setting
        if read_stamp(study.examples(task)).info["unit"] == "sentence":
            stamp = read_stamp(*study.paths([setting], "vectors.json"))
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
