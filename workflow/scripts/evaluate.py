from metaprobe.stages.runner import run
from metaprobe.stages.scoring import evaluate

run(evaluate)
