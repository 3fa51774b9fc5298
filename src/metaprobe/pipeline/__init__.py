"""Running a study: its config, its plan, and the jobs that Snakemake starts."""
