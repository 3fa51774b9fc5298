from metaprobe.stages.embedding import embed
from metaprobe.stages.runner import run

run(embed)
