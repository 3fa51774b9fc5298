from metaprobe.stages.ensemble import vote
from metaprobe.stages.runner import run

run(vote)
