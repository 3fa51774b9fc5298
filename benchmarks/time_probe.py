"""Time clustering and features, with whichever version of the package is on the path.

    python benchmarks/time_probe.py INPUT.npz OUTPUT.npz

It uses only the release's public names, so that both versions run the same program.
"""

import re
import sys
import time
import warnings
from pathlib import Path

import numpy as np

from metaprobe import DirectProbe, geometric_features


def compile_kernels() -> None:
    """Run the solvers once, so that no timing includes compilation. Some need large clusters."""
    for count, width in ((60, 3), (60, 60), (1500, 256)):
        points, codes = np.random.default_rng(0).normal(size=(count, width)), np.arange(count) % 2
        points[:, 0] += 1.5 * codes
        geometric_features(DirectProbe().fit(points, codes), points[:60] / 2)


def peak_bytes() -> int:
    # getrusage would report the parent's peak too, which a child inherits.
    return 1024 * int(re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0])


def main(given: str, found: str) -> None:
    warnings.filterwarnings("ignore", ".*same vector")
    compile_kernels()
    train, codes, queries = (np.load(given)[name] for name in ("train", "codes", "queries"))
    started = time.perf_counter()
    probe = DirectProbe().fit(train, codes)
    fitted = time.perf_counter()
    values = geometric_features(probe, queries).values if len(queries) else np.zeros(1)
    seconds = fitted - started, time.perf_counter() - fitted
    np.savez(found, seconds=seconds, ids=probe.cluster_ids_, values=values, peak=peak_bytes())


if __name__ == "__main__":
    main(*sys.argv[1:])
