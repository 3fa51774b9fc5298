from metaprobe.stages.runner import run
from metaprobe.stages.scoring import test_low_data

run(test_low_data)
