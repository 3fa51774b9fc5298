from metaprobe.stages.reporting import list_results
from metaprobe.stages.runner import run

run(list_results)
