from metaprobe.stages.ensemble import train_ensemble
from metaprobe.stages.runner import run

run(train_ensemble)
