from metaprobe.stages.probing import probe_domains
from metaprobe.stages.runner import run

run(probe_domains)
