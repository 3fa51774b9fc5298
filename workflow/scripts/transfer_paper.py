from metaprobe.stages.learning import transfer_paper
from metaprobe.stages.runner import run

run(transfer_paper)
