"""Running a stage as a Snakemake script: its log, its threads, its device and its errors."""

import logging
import os
import resource
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

from metaprobe.errors import InputError, Note, one_line_a_kind
from metaprobe.stages.job import Job

_FAILED = "\nError in "


def run(stage: Callable[[Job], None]) -> None:
    """Run a stage on the `snakemake` object that Snakemake put in the calling script."""
    snakemake: Any = sys.modules["__main__"].snakemake
    job = Job(
        inputs=_named(snakemake.input),
        outputs=_named(snakemake.output),
        params=snakemake.params.settings,
        wildcards=dict(snakemake.wildcards.items()),
        resources=dict(snakemake.resources.items()),
        threads=snakemake.threads,
    )
    log, started = Path(snakemake.log[0]), time.perf_counter()
    with _logged(log) as terminal, ExitStack() as held:
        logging.getLogger("metaprobe").addHandler(_Notes(job, terminal))
        logging.captureWarnings(True)
        logging.getLogger("py.warnings").addHandler(_Notes(job, terminal))
        try:
            if "gpu" in job.resources:
                job.device = held.enter_context(_device(job))
            stage(job)
        except Exception as error:
            cause = error if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
            message = f"{_FAILED}{snakemake.rule}: {cause}\nDetails: {log}\n"
            print(message, file=terminal)
            with suppress(OSError):  # the cause may be a full disk
                traceback.print_exc()
                print(message, flush=True)
            raise SystemExit(1) from None
        # Logged warnings have been shown already.
        for line in one_line_a_kind(note for note in job.notes if note.kind != "warning"):
            for stream in (sys.stdout, terminal):
                print(f"Note from {snakemake.rule}: {line}", file=stream, flush=True)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        print(
            f"\nFinished on {job.device} in {time.perf_counter() - started:.1f} s "
            f"of {job.resources.get('runtime')} min, with a peak of "
            f"{peak // (2**20 if sys.platform == 'darwin' else 2**10)} MB "
            f"of {job.resources.get('mem_mb')} MB."
        )


def failures(logs: Path, since: float) -> str:
    """The causes in the logs written since a time, for the end of a run that failed."""
    recent = (path for path in sorted(logs.rglob("*.log")) if path.stat().st_mtime >= since)
    parts = (path.read_text(errors="replace").rpartition(_FAILED) for path in recent)
    return "".join(marker + cause.rstrip() + "\n" for _, marker, cause in parts if marker)


def _named(files: Any) -> dict[str, list[str]]:
    return {
        name: [str(path) for path in ([paths] if isinstance(paths, str) else paths)]
        for name, paths in files.items()
    }


def _device(job: Job) -> Any:
    import torch

    from metaprobe.devices import claim_device

    torch.set_num_threads(job.threads)
    gpus = job.resources["gpu"] or int("gpu" in str(job.resources.get("gres", "")))
    return claim_device(
        gpus, granted="SLURM_JOB_ID" in os.environ or "METAPROBE_GPUS" in os.environ
    )


@contextmanager
def _logged(log: Path) -> Iterator[TextIO]:
    """Send all output to the log, compiled libraries' too, and yield the real terminal."""
    with os.fdopen(os.dup(2), "w") as terminal, log.open("w") as stream:
        os.dup2(stream.fileno(), 1)
        os.dup2(stream.fileno(), 2)
        yield terminal


class _Notes(logging.Handler):
    """Shows a warning in the terminal and the log, and keeps it for the report."""

    def __init__(self, job: Job, terminal: TextIO) -> None:
        super().__init__(logging.WARNING)
        self.job, self.terminal = job, terminal

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        print(message)
        if record.name == "py.warnings":  # "file:line: Category: message", then the source line
            if not any(kind in message for kind in ("SolverWarning", "ConvergenceWarning")):
                return
            message = message.splitlines()[0].partition("Warning: ")[2]
        if Note("warning", message) not in self.job.notes:
            self.job.notes.append(Note("warning", message))
            print(f"Warning: {message}", file=self.terminal, flush=True)
