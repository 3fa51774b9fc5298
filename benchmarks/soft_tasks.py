"""The tasks that the soft weights were developed on, and the fresh ones that score them.

Each comes with the votes of the default 21 classifiers on its test set. They are trained once, to
convergence, and their votes are kept under results/soft.
"""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.model_selection import train_test_split

from benchmarks.common import LAPTOP, Vectors, real_vectors
from benchmarks.suspects import flip

OTHERS = Path("benchmarks/soft.yaml")


class Task(NamedTuple):
    """`corpus` names the tasks that share texts. `alter` makes a variant of the setting."""

    corpus: str
    setting: tuple[str, str, int] | None
    alter: Callable[[Vectors], Vectors] | None = None
    config: Path = LAPTOP


def _rows(data: Vectors, rows: np.ndarray) -> Vectors:
    """Only these training rows. A test example whose label they lack gets the code -1."""
    present, codes = np.unique(data.codes[rows], return_inverse=True)
    gold = np.where(np.isin(data.gold, present), np.searchsorted(present, data.gold), -1)
    return data._replace(train=data.train[rows], codes=codes, gold=gold)


def fewer(data: Vectors, size: int) -> Vectors:
    return _rows(data, np.sort(np.random.default_rng(0).permutation(len(data.codes))[:size]))


def two_labels(data: Vectors, ranks: list[int]) -> Vectors:
    """The labels that have these ranks by frequency, from 0, against the rest."""
    chosen = np.argsort(-np.bincount(data.codes))[ranks]
    codes, gold = (np.isin(own, chosen).astype(int) for own in (data.codes, data.gold))
    return data._replace(codes=codes, gold=gold)


def imbalanced(data: Vectors) -> Vectors:
    """All the examples of the commonest label, and a tenth of the others."""
    lucky = np.random.default_rng(0).random(len(data.codes)) < 0.1
    return _rows(data, np.flatnonzero(lucky | (data.codes == np.bincount(data.codes).argmax())))


def narrow(data: Vectors, width: int) -> Vectors:
    projection = PCA(width, random_state=0).fit(data.train)
    train, test = map(projection.transform, (data.train, data.test))
    return data._replace(train=train, test=test)


def noisy(data: Vectors) -> Vectors:
    return data._replace(codes=flip(data.codes, np.random.default_rng(0))[0])


CONLL, ENTITIES, RELATIONS = ((t, "distilbert", 6) for t in ("conll04", "scierc-ner", "scierc-rel"))
TREC, ROLES = ((task, "roberta-base", 12) for task in ("trec-6", "ps-role"))
DEVELOPMENT = {
    "conll04": Task("conll04", CONLL),
    "scierc-ner": Task("scierc", ENTITIES),
    "scierc-rel": Task("scierc", RELATIONS),
    "trec-6": Task("trec", TREC),
    "ps-role": Task("streusle", ROLES),
    "tiny-conll04": Task("conll04", CONLL, lambda d: fewer(d, 40)),
    "small-conll04": Task("conll04", CONLL, lambda d: fewer(d, 130)),
    "small-scierc-ner": Task("scierc", ENTITIES, lambda d: fewer(d, 300)),
    "imbalanced-scierc-rel": Task("scierc", RELATIONS, imbalanced),
    "binary-conll04": Task("conll04", CONLL, lambda d: two_labels(d, [0, 2])),
    "binary-scierc-ner": Task("scierc", ENTITIES, lambda d: fewer(two_labels(d, [0, 3]), 4000)),
    "narrow-scierc-ner": Task("scierc", ENTITIES, lambda d: narrow(fewer(d, 2000), 32)),
    "curved-conll04": Task("conll04", CONLL, lambda d: narrow(two_labels(d, [0, 2]), 4)),
    "narrow-conll04": Task("conll04", CONLL, lambda d: narrow(d, 48)),
    "noisy-conll04": Task("conll04", CONLL, noisy),
    "gpt2-trec-6": Task("trec", ("trec-6", "gpt2", 12), lambda d: fewer(d, 1500), OTHERS),
    "binary-gpt2-trec-6": Task(
        "trec", ("trec-6", "gpt2", 6), lambda d: fewer(two_labels(d, [0, 3]), 1500), OTHERS
    ),
}
FRESH = {
    "semeval": Task("semeval", ("semeval", "distilbert", 6)),
    "atis": Task("atis", ("atis", "distilbert", 6)),
    "sst2": Task("sst2", ("sst2", "distilbert", 6), config=OTHERS),
    "truth": Task("truth", ("truth", "smollm2-instruct", 12), config=OTHERS),
    "digits": Task("digits", None),
}


def load(name: str) -> tuple[Vectors, np.ndarray]:
    """A task's vectors, and the ensemble's votes on its test set."""
    _, setting, alter, config = (DEVELOPMENT | FRESH)[name]
    data = _digits() if setting is None else real_vectors(*setting, config)
    data = alter(data) if alter else data
    if not (path := Path(f"results/soft/votes/{name}.npy")).exists():
        from metaprobe import ClassifierEnsemble

        path.parent.mkdir(parents=True, exist_ok=True)
        ensemble = ClassifierEnsemble(epochs="converged").fit(data.train, data.codes)
        np.save(path, ensemble.predict_proba(data.test))
    return data, np.load(path)


def _digits() -> Vectors:
    pixels, codes = load_digits(return_X_y=True)
    train, test, codes, gold = train_test_split(pixels, codes, test_size=1 / 3, random_state=0)
    return Vectors(train, codes, test, gold, np.arange(len(gold)))
