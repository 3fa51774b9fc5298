"""Files cannot run code or break a table, and long work can be stopped."""

import csv
import io
import signal
import subprocess
import sys
import time
from dataclasses import replace

import pandas as pd
import pytest

import metaprobe
from metaprobe import DirectProbe, InputError
from metaprobe.foundation.artefacts import load_arrays, save_arrays
from metaprobe.report.formats import to_tsv
from tests.tiny import blobs


def test_a_saved_file_can_name_only_an_estimator(tmp_path, monkeypatch):
    path, calls = tmp_path / "probe.safetensors", []
    DirectProbe().fit(*blobs(0)).save(path)
    arrays, stamp = load_arrays(path, "DirectProbe")
    monkeypatch.setattr(metaprobe, "embed", lambda **options: calls.append(options))
    named = {"estimator": "embed", "parameters": {"texts": ["a"]}}
    save_arrays(path, arrays, replace(stamp, parameters=stamp.parameters | {"solver": named}))
    with pytest.raises(InputError, match=r"probe\.safetensors.*'embed', which is not one of our"):
        DirectProbe.load(path)
    assert not calls


@pytest.mark.parametrize("gap", ["\r", "\n", "\r\n", "\t"])
def test_a_line_break_neither_splits_a_row_nor_starts_a_formula(gap):
    text = to_tsv(pd.DataFrame({f"p:a{gap}=1": [f"fine{gap}=1+1", f"one{gap}two"], "n": [1, -2]}))
    assert list(csv.reader(io.StringIO(text, newline=""), delimiter="\t")) == [
        [f"p:a{gap}'=1", "n"],
        [f"fine{gap}'=1+1", "1"],
        [f"one{gap}two", "-2"],
    ]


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
        work()
        print("finished", flush=True)
    except BaseException as error:
        print(type(error).__name__, flush=True)
"""


@pytest.mark.slow
def test_ctrl_c_raises_keyboard_interrupt_in_each_long_step():
    """Each step takes minutes. The benchmark `interrupt` measures how soon it stops."""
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
