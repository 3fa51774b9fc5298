from metaprobe.stages.data import ready_vectors
from metaprobe.stages.runner import run

run(ready_vectors)
