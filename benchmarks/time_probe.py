"""Time clustering and features, with whichever version of the package is on the path.

    python benchmarks/time_probe.py INPUT.npz OUTPUT.npz

It uses only the first release's public names, so that both versions run the same program.
"""

import sys
import time
import warnings

import numpy as np

from metaprobe import DirectProbe, geometric_features

warnings.filterwarnings("ignore", ".*same vector")
for width in (3, 60):  # compile the solvers
    points = np.random.default_rng(0).normal(size=(60, width))
    geometric_features(DirectProbe().fit(points, np.arange(60) % 2), points / 2)

train, codes, queries = (np.load(sys.argv[1])[name] for name in ("train", "codes", "queries"))
started = time.perf_counter()
probe = DirectProbe().fit(train, codes)
fitted = time.perf_counter()
values = geometric_features(probe, queries).values if len(queries) else np.zeros(1)
seconds = fitted - started, time.perf_counter() - fitted
np.savez(sys.argv[2], seconds=seconds, ids=probe.cluster_ids_, values=values)
