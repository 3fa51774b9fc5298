# Snakemake loads this profile by itself, and its keys override those of --profile.
rerun-incomplete: true # redo the jobs that a crash interrupted
scheduler: greedy # the default solves an integer programme each time a job ends
