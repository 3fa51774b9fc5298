"""The tables of patching, for all of a study's tasks and models."""

from collections import defaultdict

import pandas as pd

from metaprobe.analyses.patching import Plan
from metaprobe.analyses.patching.summary import summarise
from metaprobe.foundation.artefacts import load_table
from metaprobe.pipeline.job import Job
from metaprobe.report.places import with_whole_numbers
from metaprobe.report.tables import Tables, stack_tasks


def patching(job: Job, plan: Plan) -> Tables:
    cells, summaries = defaultdict(list), defaultdict(list)
    for path, setting in plan.patch_files.items():
        cells[setting.task, setting.model].append(load_table(path, "patches")[0])
    # Each setting of a task and model has the same pairs.
    files = zip(job.inputs["pairs"], plan.settings, strict=True)
    pairs = {(setting.task, setting.model): path for path, setting in files}
    for (task, model), parts in cells.items():
        joined = with_whole_numbers(pd.concat(parts, ignore_index=True))
        summaries[task].append(summarise(joined, load_table(pairs[task, model], "pairs")[0]))
    by_task = {task: list(map(pd.concat, zip(*of, strict=True))) for task, of in summaries.items()}
    tables = stack_tasks(by_task, plan.tables["patching"])
    return tables | {"patching": with_whole_numbers(tables["patching"])}
