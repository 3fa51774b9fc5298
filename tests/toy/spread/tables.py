from metaprobe.analyses.spread import Plan

from metaprobe.pipeline.job import Job
from metaprobe.report.tables import Tables, stack


def spread(job: Job, plan: Plan) -> Tables:
    settings = plan.settings
    return {"lengths": stack({s: job.within(s).table("lengths") for s in settings})}
