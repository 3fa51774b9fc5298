"""What `metaprobe run` shows."""

import os
import pty
import subprocess
import sys

import numpy as np
import pytest

from tests.studies import Folder
from tests.tiny import blobs

CONFIG = {"study": "s", "tasks": {"t": {"train": "t.npz"}}}
CONFIG["settings"] = [{"tasks": "t", "analyses": "audit"}]


@pytest.fixture
def study(tmp_path):
    X, y = blobs(0)
    np.savez(tmp_path / "t.npz", X=X, y=y)
    return Folder(tmp_path, CONFIG)


@pytest.mark.slow
def test_a_run_shows_its_progress_then_its_findings_and_logs_the_paths(study):
    assert "rule read_task:" in study.run("--dry-run", calm=True)
    main, terminal = pty.openpty()
    command = [sys.executable, "-m", "metaprobe", "run"]
    process = subprocess.Popen(command, cwd=study.path, stdout=terminal, stderr=terminal)
    os.close(terminal)
    shown = b""
    with pytest.raises(OSError, match="Input/output"):  # which is how a terminal ends
        while True:
            shown += os.read(main, 4096)
    display, _, findings = shown.decode().replace("\r\n", "\n").partition("\ntask ")
    assert process.wait() == 0, shown
    (line,) = (line for line in display.split("\n") if " jobs |" in line)
    done, _, total, *_ = line.split("\r")[-1].split()
    assert line.startswith("\r0 of") and done == total and "read_task t" in line
    assert "results/" not in display and len(display.strip().split("\n")) <= 2
    assert "may be mislabelled?" in findings and findings.endswith("results/s/report.html\n")
    (log,) = (study.path / ".snakemake/log").iterdir()
    assert "output: results/s/settings/t/vectors/0/suspects.parquet" in log.read_text()
    assert "Nothing to be done" in study.run(calm=True)


def test_a_failure_shows_its_cause_and_the_log(study):
    np.savez(study.path / "t.npz", X=np.full((9, 2), np.nan), y=[0, 1, 2] * 3)
    output = study.run(calm=True, fails=True)
    assert "\nError in " in output and "t.npz" in output and "Complete log" in output
    assert "This study asks" not in output
