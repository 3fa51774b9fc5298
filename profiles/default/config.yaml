# Snakemake loads this profile by itself, and its keys override those of --profile.
rerun-incomplete: true # redo the jobs that a crash interrupted
# The results' own stamps say what has changed, so Snakemake's records in .snakemake/ are not asked.
rerun-triggers: [mtime]
scheduler: greedy # the default solves an integer programme each time a job ends
