from metaprobe.stages.reporting import tabulate
from metaprobe.stages.runner import run

run(tabulate)
