import numpy as np

from metaprobe.pipeline.job import Job


def measure_lengths(job: Job) -> None:
    lengths = np.linalg.norm(job.vectors(), job.params["order"], axis=1)
    job.save_table("lengths", [{"length": float(lengths.mean())}])
