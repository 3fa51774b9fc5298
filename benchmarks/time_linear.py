"""Time the tuned linear probe of whichever version of the package is on the path.

The argument is a file with the training and test `vectors`, and all their `codes`.
"""

import sys
import time
from importlib import import_module
from typing import Any

import numpy as np

from metaprobe import __version__

ROUNDS, ENOUGH = 3, 5  # it takes the best of these rounds, and stops after this many seconds

data = np.load(sys.argv[1])
vectors, codes, n = data["vectors"], data["codes"], int(data["n_train"])


def accuracy() -> float:
    shared: Any = {"groups": np.arange(n), "n_classes": codes.max() + 1, "device": "cpu"}
    if __version__ == "0.2.0":
        training = import_module("metaprobe.models.probe_training").ProbeTraining(
            **shared, seeds=1, seed=0
        )
        return training.score("linear", vectors, codes, validate=False).correct.mean()
    from metaprobe.learners.probe_training import ProbeTraining
    from metaprobe.learners.probes.linear import train_linear

    trained = train_linear(ProbeTraining(**shared, codes=codes[:n], seeds=1, seed=0), vectors)
    return (trained.tested[0].argmax(axis=1) == codes[n:]).mean()


seconds: list[float] = []
while len(seconds) < ROUNDS and sum(seconds) < ENOUGH:
    started = time.perf_counter()
    found = accuracy()
    seconds.append(time.perf_counter() - started)
print(min(seconds), 100 * found)
