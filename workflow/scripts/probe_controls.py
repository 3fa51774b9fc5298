from metaprobe.stages.probing import probe_controls
from metaprobe.stages.runner import run

run(probe_controls)
