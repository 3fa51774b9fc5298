from metaprobe.stages.data import fetch_model
from metaprobe.stages.runner import run

run(fetch_model)
