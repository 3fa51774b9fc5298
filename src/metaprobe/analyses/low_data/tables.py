"""The table of the low-data test."""

from metaprobe.analyses import published
from metaprobe.analyses.low_data import Plan
from metaprobe.pipeline.job import Job
from metaprobe.report.tables import Tables, in_percent, stack


def low_data(job: Job) -> Tables:
    results = {s: job.within(s).table("low_data") for s in Plan.of(job.study).tested}
    table = in_percent(stack(results), "difference")
    if not all(published.look_up(job, published.TRANSFERRED, setting) for setting in results):
        return {"low_data": table}
    figures = table.percent.map(published.LOW_DATA).where(table.method == "transferred_paper")
    return {"low_data": table.assign(published_difference=figures)}
