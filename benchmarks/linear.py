"""The tuned linear probe against `LogisticRegressionCV`, and all the probes on one large layer."""

import warnings
from argparse import Namespace
from collections.abc import Iterator

import numpy as np
from scipy.fft import dct
from scipy.stats import gmean
from sklearn.linear_model import LogisticRegressionCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.common import PROBES, Vectors, in_new_process, real_vectors, timed
from benchmarks.time_probe import peak_bytes
from metaprobe import probe_layers
from metaprobe.learners.probe_training import ProbeTraining
from metaprobe.learners.probes.linear import train_linear

SETTINGS = [
    ("sst2-unseen", "distilbert", 6),
    ("conll04", "distilbert", 6),
    ("trec-6", "roberta-base", 12),
    ("scierc-rel", "distilbert", 6),
    ("atis", "distilbert", 6),
    ("ps-role", "distilbert", 6),
]


def speed(_: Namespace) -> Iterator[str]:
    results = []
    _accuracy(real_vectors(*SETTINGS[0], PROBES))  # so that nothing is imported while it is timed
    for setting in SETTINGS:
        data = real_vectors(*setting, PROBES)
        results.append([timed(_accuracy, data), timed(_scikit_learn_accuracy, data)])
        ours, peer = (f"{seconds:.2f} s, {accuracy:.1f}%" for seconds, accuracy in results[-1])
        yield (
            f"{setting[0]}, {data.train.shape}, {data.codes.max() + 1} labels: ours {ours}; "
            f"LogisticRegressionCV {peer}"
        )
    seconds, accuracies = np.moveaxis(np.array(results), 2, 0)
    ratio, means = gmean(seconds[:, 1] / seconds[:, 0]), accuracies.mean(axis=0)
    yield f"{ratio:.1f}×, as a geometric mean; mean accuracy {means[0]:.1f}, against {means[1]:.1f}"


def _accuracy(data: Vectors) -> float:
    training = ProbeTraining(
        codes=data.codes,
        groups=np.arange(len(data.codes)),
        n_classes=max(data.codes.max(), data.gold.max()) + 1,
        seeds=1,
        seed=0,
        device="cpu",
    )
    trained = train_linear(training, np.r_[data.train, data.test])
    return 100 * (trained.tested[0].argmax(axis=1) == data.gold).mean()


def _scikit_learn_accuracy(data: Vectors) -> float:
    """Its defaults. It cannot fit a label that has fewer examples than there are folds."""
    kept = np.bincount(data.codes)[data.codes] >= 5
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model = make_pipeline(StandardScaler(), LogisticRegressionCV())
        return 100 * model.fit(data.train[kept], data.codes[kept]).score(data.test, data.gold)


def large_layer(_: Namespace) -> Iterator[str]:
    """`probe_layers` with its defaults, in a process whose peak memory includes the vectors."""
    yield in_new_process(_probe_large_layer)


def _probe_large_layer() -> str:
    probe_layers(*_vectors_like_a_models(300, 100))  # so that nothing is imported while it is timed
    X, y = _vectors_like_a_models(100_000, 4096)
    seconds, probed = timed(probe_layers, X, y)
    aurocs = probed.table.set_index("method").auroc[["linear", "mlp"]].round(3).to_dict()
    return (
        f"100,000 × 4096: {seconds:.0f} s, and a peak of {peak_bytes() / X.nbytes:.1f} times the "
        f"vectors; AUROC {aurocs}"
    )


def _vectors_like_a_models(n: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Their variance falls as 1 / rank, along axes that are not the coordinates.

    The label follows a weighted sum along 100 of those axes and a product of two, with noise.
    """
    random = np.random.default_rng(0)
    vectors, scores = np.empty((n, width), np.float32), np.empty(n)
    for start in range(0, n, 1000):
        sources = random.standard_normal((min(1000, n - start), width), np.float32)
        scores[start : start + 1000] = sources[:, :100].sum(1) / 10 + sources[:, 0] * sources[:, 1]
        vectors[start : start + 1000] = dct(sources / np.arange(1, width + 1, dtype="f") ** 0.5)
    return vectors, scores + random.normal(0, 0.5, n) > 0
