"""Long work can be stopped."""

import signal
import subprocess
import sys
import time

import pytest

INTERRUPTED = """
import os, signal
import numpy as np
from sklearn.model_selection import cross_val_score
from metaprobe import DirectProbe, geometric_features

signal.signal(signal.SIGINT, signal.default_int_handler)
random = np.random.default_rng(0)
small, X = random.normal(size=(90, 4)), random.normal(size=(8000, 1024))
y = np.arange(8000) % 2
geometric_features(DirectProbe().fit(small, y[:90]), small)  # so that all is compiled
probe = DirectProbe().fit(X[:1200], y[:1200])
queries = np.tile(X, (4, 1))
for work in (
    lambda: cross_val_score(DirectProbe(), X, y),
    lambda: probe.transform(queries),
    lambda: geometric_features(probe, queries),
):
    try:
        print("working", flush=True)
        for _ in range(10):  # so that a fast machine is still at work when the signal comes
            work()
        print("finished", flush=True)
    except BaseException as error:
        print(type(error).__name__, flush=True)
"""


@pytest.mark.slow
def test_ctrl_c_raises_keyboard_interrupt_in_each_long_step():
    """The benchmark `interrupt` measures how soon each one stops."""
    command = [sys.executable, "-c", INTERRUPTED]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            for _ in range(3):
                assert process.stdout.readline() == "working\n"
                time.sleep(3)
                process.send_signal(signal.SIGINT)
                assert process.stdout.readline() == "KeyboardInterrupt\n"
        finally:
            process.kill()
