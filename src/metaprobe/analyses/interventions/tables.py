"""The tables of interventions, for all of a study's tasks and models."""

from collections import defaultdict

import pandas as pd

from metaprobe.analyses.interventions import Plan
from metaprobe.analyses.interventions.summary import summarise
from metaprobe.foundation.artefacts import load_table
from metaprobe.foundation.settings import bare_model
from metaprobe.pipeline.job import Job
from metaprobe.report.tables import Tables, stack_tasks


def interventions(job: Job, plan: Plan) -> Tables:
    files = {
        "shifts": plan.shift_files,
        "answers": dict(zip(job.inputs["answers"], plan.settings, strict=True)),
    }
    stored: dict[tuple[str, str], dict[str, list]] = defaultdict(lambda: defaultdict(list))
    for kind, settings in files.items():
        for path, (task, model, _) in settings.items():
            stored[task, bare_model(model)][kind].append(
                load_table(path, kind)[0].assign(model=model)
            )
    summaries = defaultdict(list)
    for (task, _), own in stored.items():
        summaries[task].append(
            summarise(*(pd.concat(own[kind], ignore_index=True) for kind in files))
        )
    by_task = {
        task: list(map(pd.concat, zip(*own, strict=True))) for task, own in summaries.items()
    }
    return stack_tasks(by_task, plan.tables["interventions"])
