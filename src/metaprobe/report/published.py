"""Figures from the two papers, to stand beside ours. Keys are catalogue names."""

from collections.abc import Collection, Iterable, Mapping
from itertools import combinations

from metaprobe.foundation.artefacts import load_record
from metaprobe.foundation.settings import Setting
from metaprobe.learners.metaprobe.optimisation import weights_path

BASE, LARGE, ELMO, DISTIL = "roberta-base", "roberta-large", "elmo", "distilbert"

# For each setting of MetaProbe's paper:
# - Tables 2 and 3: its accuracy, then the linear probe's and the "1-kNN" probe's lead.
# - Table 7: mean and deviation of the classifiers' accuracy. The paper prints the two TREC rows the
#   other way round, which its own Table 2 contradicts.
# - Table 8: the change in accuracy without the cluster-only, distance and merging features.
_TRAINING_GROUP = {
    ("ps-role", BASE): [(77.90, 1.75, 0.66), (79.13, 1.00)],
    ("ps-role", LARGE): [(74.18, 3.06, 0.00), (75.19, 1.48)],
    ("ps-func", BASE): [(83.15, 5.69, 5.03), (88.29, 0.72)],
    ("ps-func", LARGE): [(82.71, 3.72, 1.31), (86.39, 0.86)],
    ("pos", BASE): [(94.06, 0.37, 0.21), (94.40, 0.26)],
    ("pos", LARGE): [(93.85, -0.37, -0.44), (93.74, 0.27)],
    ("trec-6", BASE): [(91.40, -3.20, 0.60), (92.19, 1.44)],
    ("trec-6", LARGE): [(90.80, -1.20, -0.20), (90.37, 0.95)],
    ("trec-50", BASE): [(84.00, -7.20, -7.00), (83.07, 2.19)],
    ("trec-50", LARGE): [(81.40, 1.80, -3.00), (82.48, 1.50)],
}
_TEST_GROUP = {
    ("scierc-ner", ELMO): [(76.62, 0.95, -0.95), (74.54, 1.71), (2.08, -8.55, -0.42)],
    ("scierc-ner", DISTIL): [(74.96, 3.50, -1.78), (77.81, 1.03), (2.02, -4.81, -3.03)],
    ("conll04", ELMO): [(96.45, 0.00, 0.47), (96.65, 0.56), (0.00, 0.47, 0.47)],
    ("conll04", DISTIL): [(94.31, 0.47, -6.64), (95.29, 0.63), (-0.24, 0.95, -6.16)],
    ("scierc-rel", ELMO): [(74.64, 1.85, -3.49), (74.84, 0.89), (-5.65, -1.95, -2.87)],
    ("scierc-rel", DISTIL): [(77.10, 2.16, -8.32), (77.23, 1.31), (-6.98, -3.08, -8.11)],
    ("semeval", ELMO): [(74.35, 1.91, -4.05), (76.36, 0.68), (-0.15, -2.32, -3.35)],
    ("semeval", DISTIL): [(75.52, 3.46, -4.01), (77.63, 0.77), (-0.33, -1.69, -8.35)],
    ("atis", ELMO): [(95.07, -1.46, -4.59), (94.80, 0.81), (-0.90, -1.23, -5.71)],
    ("atis", DISTIL): [(93.39, -2.35, -2.80), (92.80, 1.86), (-1.01, -2.13, -41.10)],
}
OWN = {setting: tables[0] for setting, tables in _TRAINING_GROUP.items()}
TRANSFERRED = {setting: tables[0] for setting, tables in _TEST_GROUP.items()}
ENSEMBLES = {setting: tables[1] for setting, tables in (_TRAINING_GROUP | _TEST_GROUP).items()}
ABLATIONS = {setting: tables[2] for setting, tables in _TEST_GROUP.items()}

# Table 5: training examples, test examples, labels.
DATASETS = {
    "ps-role": (4282, 457, 47),
    "ps-func": (4282, 457, 40),
    "pos": (16860, 4323, 17),
    "trec-50": (5452, 500, 50),
    "trec-6": (5452, 500, 6),
    "scierc-ner": (5598, 1685, 6),
    "conll04": (1283, 422, 5),
    "scierc-rel": (3219, 974, 7),
    "semeval": (8000, 2717, 19),
    "atis": (4978, 893, 26),
}

# Table 12, above its diagonal.
_CORRELATED = [key for model in (BASE, LARGE) for key in OWN if key[1] == model]
_UPPER = """
.97 .91 .95 .80 .73 .63 .64 .79 .88
.85 .94 .74 .74 .57 .58 .73 .83
.93 .87 .72 .62 .64 .79 .86
.75 .68 .58 .59 .68 .81
.83 .74 .76 .90 .84
.69 .76 .80 .76
.96 .79 .72
.76 .73
.89
"""
CORRELATIONS = dict(
    zip(map(frozenset, combinations(_CORRELATED, 2)), map(float, _UPPER.split()), strict=True)
)

# Table 13.
WEIGHTS = load_record(weights_path("published"), "weights")[0]["weights"]

# Table 14: the lead over a linear probe, by percent of the training set. It names no task.
LOW_DATA = dict(enumerate([0.2, 0.7, 0.7, 0.9, 0.8, 0.8, 0.6, 0.6, 0.6, 0.4], 1))

# The ambiguity paper's Tables 1 and 2: trained on HVG, all layers concatenated.
AMBIGUITY = {
    (test, model, pooling): accuracy
    for test, model, accuracies in (
        ("coco", "bert", (0.444, 0.449, 0.508)),
        ("coco", "gpt2", (0.426, 0.475, 0.514)),
        ("lava", "bert", (0.378, 0.390, 0.555)),
        ("lava", "gpt2", (0.310, 0.359, 0.506)),
    )
    for pooling, accuracy in zip(("mean", "sum", "product"), accuracies, strict=True)
}


def look_up(standard: Collection[str], figures: Mapping, setting: Setting) -> tuple[float, ...]:
    """A setting's published figures, if it is `standard`: its names mean what the papers' do."""
    return figures.get((setting.task, setting.model), ()) if setting.path in standard else ()


def columns(names: Iterable[str], figures: Iterable[float]) -> dict[str, float]:
    return {f"published_{name}": value for name, value in zip(names, figures, strict=False)}
