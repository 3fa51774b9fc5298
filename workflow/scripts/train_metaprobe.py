from metaprobe.stages.learning import train_metaprobe
from metaprobe.stages.runner import run

run(train_metaprobe)
