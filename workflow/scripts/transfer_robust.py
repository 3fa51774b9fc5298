from metaprobe.stages.learning import transfer_robust
from metaprobe.stages.runner import run

run(transfer_robust)
