"""Times `probe_layers` with its defaults, in a process that may have any release on its path."""

import json
import resource
import sys
import time

import numpy as np

from metaprobe import probe_layers


def vectors_like_a_models(n: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Their variance falls as 1 / rank, along axes that are not the coordinates.

    The label follows a weighted sum along 100 of those axes and a product of two, with noise.
    """
    from scipy.fft import dct

    random = np.random.default_rng(0)
    vectors, scores = np.empty((n, width), np.float32), np.empty(n)
    for start in range(0, n, 1000):
        sources = random.standard_normal((min(1000, n - start), width), np.float32)
        scores[start : start + 1000] = sources[:, :100].sum(1) / 10 + sources[:, 0] * sources[:, 1]
        vectors[start : start + 1000] = dct(sources / np.arange(1, width + 1, dtype="f") ** 0.5)
    return vectors, scores + random.normal(0, 0.5, n) > 0


if __name__ == "__main__":
    probe_layers(*vectors_like_a_models(300, 100))  # so that nothing is imported while it is timed
    X, y = vectors_like_a_models(*map(int, sys.argv[1:]))
    started = time.perf_counter()
    table = probe_layers(X, y).table.set_index("method")
    seconds = time.perf_counter() - started
    peak = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / X.nbytes
    measures = table.loc[["linear", "mlp"], ["auroc", "code_kilobits"]].round(3)
    print(json.dumps([seconds, peak, measures.to_dict()]))
