"""Running a job: its log, its device, its warnings and its errors."""

import logging
import os
import re
import sys
import time
import traceback
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple, TextIO

from metaprobe.foundation.errors import InputError, Note, is_out_of_memory, one_line_a_kind
from metaprobe.foundation.memory import MORE_MEMORY, TooLarge, host_memory, peak_megabytes
from metaprobe.foundation.progress import forecasts
from metaprobe.freshness.steps import Step
from metaprobe.pipeline.analysis import Analysis
from metaprobe.pipeline.job import Job

_FAILED = "\nError in "
_noted: set[str] = set()  # what this process has shown already, as for another layer


class Usage(NamedTuple):
    seconds: float
    peak_mb: int  # of the whole process, which may have run other jobs before


def job_of(snakemake: Any, analyses: tuple[type[Analysis], ...]) -> Job:
    """The job that a rule's `snakemake` object describes."""
    function, fields = snakemake.params.step
    step = Step(**fields)
    return Job(
        inputs=_named(snakemake.input),
        outputs=_named(snakemake.output),
        params=step.parameters,
        step=step,
        wildcards=dict(snakemake.wildcards.items()),
        config=snakemake.config,
        analyses=analyses,
        resources=dict(snakemake.resources.items()),
        threads=snakemake.threads,
        rule=snakemake.rule,
        function=function,
        log=str(snakemake.log[0]),
    )


def run(job: Job) -> Usage | None:
    """Do the job. If it fails, give the cause in the terminal and in its log, and return None."""
    started = time.perf_counter()
    with _logged(job) as terminal, ExitStack() as held:
        try:
            if not (gpus := gpus_given(job)):
                # torch starts CUDA even for work on the CPU, as in an optimiser's step.
                os.environ["CUDA_VISIBLE_DEVICES"] = ""
            if "gpu" in job.resources:
                job.devices = held.enter_context(_devices(job, gpus))
            job.record_inputs()
            resolve_name(job.function)(job)
        except Exception as error:
            message = f"{_FAILED}{job.rule}: {_cause(job, error)}\nDetails: {job.log}\n"
            _show(message, terminal)
            with suppress(OSError):  # the cause may be a full disk
                traceback.print_exc()
                print(message, flush=True)
            return None
        # Logged warnings have been shown already.
        for line in one_line_a_kind(note for note in job.notes if note.kind != "warning"):
            for stream in (sys.stdout,) if line in _noted else (sys.stdout, terminal):
                _show(f"Note from {job.rule}: {line}", stream)
            _noted.add(line)
        usage = Usage(time.perf_counter() - started, peak_megabytes())
        print(
            f"\nFinished on {job.device} in {usage.seconds:.1f} s of "
            f"{job.resources.get('runtime')} min. Process {os.getpid()} has had a peak of "
            f"{usage.peak_mb} MB of {job.resources.get('mem_mb')} MB.",
            flush=True,
        )
        return usage


def failures(logs: Path, since: float) -> str:
    """The causes in the logs written since a time, for the end of a run that failed."""
    recent = (path for path in sorted(logs.rglob("*.log")) if path.stat().st_mtime >= since)
    parts = (path.read_text("utf-8", "replace").rpartition(_FAILED) for path in recent)
    return "".join(marker + cause.rstrip() + "\n" for _, marker, cause in parts if marker)


def _cause(job: Job, error: Exception) -> str:
    cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    is_on_gpu = job.device != "cpu" and not isinstance(error, MemoryError)
    if is_out_of_memory(error) and not is_on_gpu:
        cause = (
            f"The job needs more than its limit of {host_memory() / 1e9:.1f} GB of memory "
            f"({cause.rstrip(': ')}). Use fewer examples (`max_train`) or labels; or {MORE_MEMORY}."
        )
    elif not isinstance(error, TooLarge):
        return cause
    if task := job.wildcards.get("task"):
        files = ", ".join(job.study.files(tasks=[task])) or "the catalogue"
        return f"the task {task!r}, from {files}: {cause}"
    return cause


def _show(message: str, stream: TextIO) -> None:
    """In a terminal, first erase the progress display, which is then drawn again below."""
    erase = "\r\x1b[K" if stream.isatty() else ""
    print(erase + message, file=stream, flush=True)


def _named(files: Any) -> dict[str, list[str]]:
    return {
        name: [str(path) for path in ([paths] if isinstance(paths, str) else paths)]
        for name, paths in files.items()
    }


def gpus_given(job: Job) -> int:
    # SLURM's `gres` is gpu, gpu:2, gpu:a100 or gpu:a100:2.
    given = str(job.resources.get("gres", ""))
    gres = re.search(r"gpu(?::[a-z][\w.-]*)?(?::(\d+)\b)?", given, re.I)
    return job.resources.get("gpu") or (int(gres[1] or 1) if gres else 0)


def _devices(job: Job, gpus: int) -> Any:
    import torch

    from metaprobe.foundation.gpus import claim_devices

    torch.set_num_threads(job.threads)
    return claim_devices(gpus, "SLURM_JOB_ID" in os.environ or "METAPROBE_GPUS" in os.environ)


@contextmanager
def _logged(job: Job) -> Iterator[TextIO]:
    """Send all output to the log, compiled libraries' too, and yield the real terminal.

    All of it is undone afterwards, because the process may go on to another job.
    """
    with ExitStack() as undo:
        terminal = undo.enter_context(os.fdopen(os.dup(2), "w"))
        log = undo.enter_context(Path(job.log).open("wb"))
        for descriptor in (1, 2):
            os.dup2(log.fileno(), descriptor)
            undo.callback(os.dup2, terminal.fileno(), descriptor)
        logging.captureWarnings(True)
        undo.enter_context(warnings.catch_warnings())  # or a warning is shown once in a process
        for logger in map(logging.getLogger, ("metaprobe", "py.warnings")):
            logger.addHandler(handler := _Notes(job, terminal))
            undo.callback(logger.removeHandler, handler)
        yield terminal


class _Notes(logging.Handler):
    """Shows a warning in the terminal and the log, and keeps it for the report."""

    def __init__(self, job: Job, terminal: TextIO) -> None:
        super().__init__(logging.WARNING)
        self.job, self.terminal = job, terminal

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        print(message)
        if record.name == forecasts.name:
            _show(f"Note from {self.job.rule}: {message}", self.terminal)
            return
        if record.name == "py.warnings":  # "file:line: Category: message", then the source line
            if not any(kind in message for kind in ("SolverWarning", "ConvergenceWarning")):
                return
            message = message.splitlines()[0].partition("Warning: ")[2]
        if Note("warning", message) not in self.job.notes:
            self.job.notes.append(Note("warning", message))
            _show(f"Warning: {message}", self.terminal)
