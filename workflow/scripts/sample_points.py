from metaprobe.stages.points import sample_points
from metaprobe.stages.runner import run

run(sample_points)
