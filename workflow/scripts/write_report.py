from metaprobe.stages.reporting import write_report
from metaprobe.stages.runner import run

run(write_report)
