"""The progress display of `metaprobe run`. Snakemake finds a logger by its package's name.

One line says how many jobs are done and which are running. Warnings, errors and anything unusual
pass through. Snakemake's own log, under .snakemake/log, still has every job with its files.
"""

import logging
import re
import shutil
import sys
from threading import Event, Thread

from snakemake_interface_logger_plugins.base import LogHandlerBase
from snakemake_interface_logger_plugins.common import LogEvent
from tqdm import tqdm

REDRAW_SECONDS = {True: 1, False: 30}  # in a terminal, and in a file, which keeps every line
_ROUTINE = re.compile(
    r"\s*(Assuming unrestricted|Using (shell|workflow specific|profile)|Building DAG|Provided "
    r"|Rules claiming|Conda environments: ignored|Config file|host: |Select jobs|Execute \d"
    r"|Removing temporary|Job .* has been submitted|Elapsed time|$)"
)


class LogHandler(LogHandlerBase):
    writes_to_stream = True
    writes_to_file = has_filter = has_formatter = needs_rulegraph = False

    def __post_init__(self) -> None:
        self.running: dict[int, str] = {}
        self.bar: tqdm | None = None
        self.ended, self.has_failed = Event(), False
        asked = self.common_settings
        self.shows_all = asked.dryrun or asked.verbose or asked.debug_dag or asked.printshellcmds

    def emit(self, record: logging.LogRecord) -> None:
        fields, message = vars(record), record.getMessage()
        event = fields.get("event")
        self.has_failed |= record.levelno >= logging.ERROR
        if self.shows_all or record.levelno >= logging.WARNING:
            self._write(record)
        elif event == LogEvent.RUN_INFO and "stats" in fields:
            self._start(fields["stats"]["total"])
        elif event == LogEvent.JOB_INFO:
            wildcards = "/".join(map(str, fields["wildcards"].values()))
            self.running[fields["jobid"]] = f"{fields['rule_name']} {wildcards}".strip()
        elif event == LogEvent.PROGRESS and self.bar is not None:
            self.bar.n, self.bar.total = fields["done"], fields["total"]
        elif message.startswith("Complete log"):
            self.close()
            if self.has_failed:
                self._write(record)
        elif event is None and not _ROUTINE.match(message):
            self._write(record)
        if event in (LogEvent.JOB_FINISHED, LogEvent.JOB_ERROR):
            self.running.pop(fields.get("job_id", fields.get("jobid", -1)), None)

    def _write(self, record: logging.LogRecord) -> None:
        tqdm.write(self.format(record), sys.stderr)

    def _start(self, jobs: int) -> None:
        columns, rows = shutil.get_terminal_size()
        layout = "{n} of {total} jobs |{bar:20}| {elapsed} {desc}"
        self.bar = tqdm(total=jobs, bar_format=layout, ncols=columns - 1, nrows=rows, disable=None)
        Thread(target=self._keep_drawing, daemon=True).start()

    def _keep_drawing(self) -> None:
        while not self.ended.wait(REDRAW_SECONDS[sys.stderr.isatty()]):
            self._draw()

    def _draw(self) -> None:
        assert self.bar is not None
        running = ", ".join(self.running.copy().values())
        if self.bar.disable:
            done = f"{self.bar.n} of {self.bar.total} jobs are done."
            print(f"{done} Running: {running}" if running else done, file=sys.stderr)
        else:
            self.bar.set_description_str(running)

    def close(self) -> None:
        if self.bar is not None and not self.ended.is_set():
            self.ended.set()
            self._draw()
            self.bar.close()
        super().close()
