from metaprobe.stages.runner import run
from metaprobe.stages.scoring import fit_baselines

run(fit_baselines)
