"""The table of probes and controls."""

from collections.abc import Mapping

import pandas as pd

from metaprobe.analyses.controls.leads import add_leads
from metaprobe.pipeline.job import Job
from metaprobe.pipeline.settings import Setting
from metaprobe.report.tables import Tables, in_percent, stack


def controls(job: Job) -> Tables:
    results = {s: job.within(s).table("controls") for s in job.study.settings("controls")}
    return {"controls": summarise(results, job.params["seed"])}


def summarise(results: Mapping[Setting, pd.DataFrame], seed: int) -> pd.DataFrame:
    """The settings' rows as one table, in percent, with each probe's lead over its best control."""
    table = add_leads(stack(results), seed)
    # New columns go last, so that a program that reads the first ones by position keeps working.
    order = ["accuracy", "validation", "selectivity", "code_kilobits", "compression", "best_layer"]
    first = [
        *Setting._fields,
        "method",
        *(c for start in order for c in table if c.startswith(start)),
    ]
    table = table[[*first, *table.columns.drop(first)]]
    shares = ("^selectivity", "validation", "^lead", "^over_chance")
    return in_percent(table, *shares)
