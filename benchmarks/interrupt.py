"""How soon each long step obeys Ctrl-C."""

import os
import signal
import threading
import time
from argparse import Namespace
from collections.abc import Callable, Iterator

import numpy as np

from benchmarks.time_probe import compile_kernels
from metaprobe import ClassifierEnsemble, DirectProbe, MetaProbe, geometric_features

MOMENTS = (0.5, 2, 5, 12)  # seconds into the work


def delays(_: Namespace) -> Iterator[str]:
    """On random labels, whose hulls overlap, so that no step could finish soon."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    compile_kernels()
    vectors = np.random.default_rng(0).standard_normal((8000, 3072), dtype=np.float32)
    codes = np.arange(len(vectors)) % 2
    ClassifierEnsemble(hidden=[()]).fit(vectors[:9], codes[:9])  # so that torch is all imported
    probe = DirectProbe().fit(vectors[:2000], codes[:2000])
    queries = np.tile(vectors, (5, 1))
    steps: dict[str, Callable[[], object]] = {
        "DirectProbe.fit": lambda: DirectProbe().fit(vectors, codes),
        "DirectProbe.transform": lambda: probe.transform(queries),
        "geometric_features": lambda: geometric_features(probe, queries),
        "ClassifierEnsemble.fit": lambda: ClassifierEnsemble().fit(vectors, codes),
        "MetaProbe.fit": lambda: MetaProbe().fit(vectors, codes),
    }
    for name, work in steps.items():
        yield f"{name}: at most {max(_delay(work, moment) for moment in MOMENTS):.2f} s"


def _delay(work: Callable[[], object], moment: float) -> float:
    timer = threading.Timer(moment, os.kill, (os.getpid(), signal.SIGINT))
    due = time.perf_counter() + moment
    timer.start()
    try:
        work()
    except KeyboardInterrupt:
        return time.perf_counter() - due
    timer.cancel()
    raise RuntimeError(f"The work ended within {moment} s, before it could be interrupted.")
