from metaprobe.stages.data import read_domains
from metaprobe.stages.runner import run

run(read_domains)
