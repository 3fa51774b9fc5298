"""The table of the low-data test."""

from metaprobe.analyses.metaprobe.low_data import Plan
from metaprobe.pipeline.job import Job
from metaprobe.report import published
from metaprobe.report.tables import Tables, in_percent, stack


def low_data(job: Job, plan: Plan) -> Tables:
    results = {s: job.within(s).table("low_data") for s in plan.tested}
    table = in_percent(stack(results), "difference")
    if not all(
        published.look_up(job.params["standard"], published.TRANSFERRED, setting)
        for setting in results
    ):
        return {"low_data": table}
    figures = table.percent.map(published.LOW_DATA).where(table.method == "transferred_paper")
    return {"low_data": table.assign(published_difference=figures)}
