from metaprobe.stages.data import pick_layer
from metaprobe.stages.runner import run

run(pick_layer)
