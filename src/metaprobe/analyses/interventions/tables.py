"""The tables of interventions, for all of a study's tasks and models."""

from collections import defaultdict

import pandas as pd

from metaprobe.analyses.interventions import Plan
from metaprobe.analyses.interventions.summary import summarise
from metaprobe.foundation.artefacts import load_table
from metaprobe.pipeline.job import Job
from metaprobe.report.tables import Tables, stack_tasks


def interventions(job: Job, plan: Plan) -> Tables:
    files = {
        "shifts": plan.shift_files,
        "answers": dict(zip(job.inputs["answers"], plan.settings, strict=True)),
    }
    stored: dict[tuple[str, str], dict[str, list]] = defaultdict(lambda: defaultdict(list))
    for kind, settings in files.items():
        for path, setting in settings.items():
            stored[setting.task, setting.model][kind].append(load_table(path, kind)[0])
    summaries = defaultdict(list)
    for (task, _), of_model in stored.items():
        summaries[task].append(
            summarise(*(pd.concat(of_model[kind], ignore_index=True) for kind in files))
        )
    by_task = {
        task: list(map(pd.concat, zip(*of_task, strict=True)))
        for task, of_task in summaries.items()
    }
    return stack_tasks(by_task, plan.tables["interventions"])
