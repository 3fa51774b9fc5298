"""The script of every rule. The rule's name says which stage of the library it runs."""

import sys

from metaprobe.pipeline.runner import job_of, run

if not run(job_of(globals()["snakemake"])):  # Snakemake defines that name before it runs a script
    sys.exit(1)
