from metaprobe.stages.geometry import cluster
from metaprobe.stages.runner import run

run(cluster)
