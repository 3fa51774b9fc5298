from metaprobe.stages.geometry import extract_features
from metaprobe.stages.runner import run

run(extract_features)
