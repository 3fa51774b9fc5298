# Snakemake loads this profile by itself, and its keys override those of --profile.
rerun-incomplete: true # redo the jobs that a crash interrupted
# Not `code` or `software-env`, which a mere reinstallation changes. Each job's parameters hold the
# version of its algorithm instead.
rerun-triggers: [mtime, params, input]
scheduler: greedy # the default solves an integer programme each time a job ends
