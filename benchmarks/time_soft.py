"""Fit the soft weights to 100,000 vectors, and print the seconds, the peak bytes and the accuracy.

It runs in a process of its own, with whichever version of the package is on the path. The labels
are ten overlapping Gaussians, with eigenvalues 1/i.
"""

import json
import time

import numpy as np

from benchmarks.time_probe import peak_bytes
from metaprobe import MetaProbe

if __name__ == "__main__":
    X = np.random.default_rng(0).standard_normal((102_000, 768), np.float32)
    X /= np.arange(1, 769, dtype=np.float32) ** 0.5
    codes = np.arange(len(X)) % 10
    X[np.arange(len(X)), 10 + codes] += 0.6
    started = time.perf_counter()
    probe = MetaProbe(weights="soft").fit(X[2000:], codes[2000:])
    seconds = time.perf_counter() - started
    print(json.dumps([seconds, peak_bytes(), probe.score(X[:2000], codes[:2000])]))
