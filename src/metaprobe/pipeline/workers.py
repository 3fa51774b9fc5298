"""Processes that run one light job after another, so that the libraries are imported only once.

Starting Python and loading the compiled solvers takes seconds, and clustering a small layer takes
milliseconds. Each worker has an executor of its own, so a crash fails only the job that it ran.
loky ends a worker that has been idle for a while or whose memory has grown, and starts another.
"""

import warnings
from queue import Empty, LifoQueue

from loky import BrokenProcessPool, ProcessPoolExecutor

from metaprobe.pipeline.job import Job
from metaprobe.pipeline.runner import Usage, run

IDLE_SECONDS = 60
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_STOPPED = "The job was stopped, by Ctrl-C or for lack of memory. Run the same command to go on."
_idle: LifoQueue[ProcessPoolExecutor] = LifoQueue()
warnings.filterwarnings("ignore", "A worker", module="loky")  # such a restart loses nothing


def run_in_worker(job: Job) -> Usage | None:
    """As `run`, on one thread of an idle worker, or of a new one if all are busy."""
    try:
        worker = _idle.get_nowait()
    except Empty:
        worker = ProcessPoolExecutor(1, timeout=IDLE_SECONDS, env=_ONE_THREAD)
    if isinstance((future := worker.submit(run, job)).exception(), BrokenProcessPool):
        raise RuntimeError(_STOPPED)
    _idle.put(worker)
    return future.result()
