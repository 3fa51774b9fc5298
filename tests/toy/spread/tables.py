from metaprobe.pipeline.job import Job
from metaprobe.report.tables import Tables, stack


def spread(job: Job) -> Tables:
    settings = job.study.settings("spread")
    return {"lengths": stack({s: job.within(s).table("lengths") for s in settings})}
