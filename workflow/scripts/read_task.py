from metaprobe.stages.data import read_task
from metaprobe.stages.runner import run

run(read_task)
