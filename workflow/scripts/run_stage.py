"""The script of every rule. The rule's `params` say which stage of the library it runs."""

import sys

from metaprobe.analyses.registry import ANALYSES
from metaprobe.pipeline.runner import job_of, run

# Snakemake defines the name `snakemake` before it runs a script.
if not run(job_of(globals()["snakemake"], ANALYSES)):
    sys.exit(1)
