"""The low-data test of one setting."""

from metaprobe.analyses.metaprobe.jobs import load_weights
from metaprobe.analyses.metaprobe.low_data.comparison import low_data
from metaprobe.pipeline.job import Job
from metaprobe.pipeline.stages.hulls import limits_of


def test_low_data(job: Job) -> None:
    dataset, vectors = job.dataset(), job.vectors()
    train, test = ((vectors[rows], dataset.codes[rows]) for rows in (dataset.train, dataset.test))
    options = {name: job.params[name] for name in ("percents", "draws", "seed")}
    options |= {"threads": job.threads, "limits": limits_of(job)}
    job.save_table("low_data", low_data(*train, *test, load_weights(job), **options))
