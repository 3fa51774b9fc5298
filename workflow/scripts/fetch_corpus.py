from metaprobe.stages.data import fetch_corpus
from metaprobe.stages.runner import run

run(fetch_corpus)
