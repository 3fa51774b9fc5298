"""Classifiers that a probe's score should be read against."""

import unicodedata
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import pairwise_distances_argmin
from sklearn.preprocessing import StandardScaler

from metaprobe.data.dataset import Dataset, first_seen
from metaprobe.memory import require_scores_fit


def logistic_regression(train: np.ndarray, codes: np.ndarray, test: np.ndarray) -> np.ndarray:
    """(m, labels) probabilities. Standardising makes the default penalty suit any model's scale."""
    require_scores_fit("Logistic regression", len(train), codes.max() + 1, arrays=2)
    scaler = StandardScaler().fit(train)
    return _probabilities(scaler.transform(train), codes, scaler.transform(test), 1.0)


def nearest_neighbour(train: np.ndarray, codes: np.ndarray, test: np.ndarray) -> np.ndarray:
    """The nearest training vector's label; if it has several, the commonest there."""
    centre, ids = train.mean(axis=0, dtype=np.float64), first_seen(map(np.ndarray.tobytes, train))
    counts = sparse.csr_array((np.ones(len(ids)), (ids, codes)))
    nearest = ids[pairwise_distances_argmin(test - centre, train - centre)]
    # Labels that are level there go by their share of the whole training set.
    return (counts[nearest].toarray() + np.bincount(codes) / len(codes)).argmax(axis=1)


def lexical(dataset: Dataset, codes: np.ndarray, train: np.ndarray) -> np.ndarray:
    """Probabilities for every example, from TF-IDF of its words and word pairs.

    Each target's words form a block of their own, beside those of the whole sentence. So do those
    of its pair, and of each other column in a template.
    """
    examples = zip(dataset.columns["texts"], dataset.target_spans, dataset.others, strict=True)
    rows = (
        [text, *(text[a:b] for a, b in targets), *(own.strip() or "-" for own in others.values())]
        for text, targets, others in examples
    )
    blocks = []
    for texts in zip(*rows, strict=True):
        vectoriser = TfidfVectorizer(ngram_range=(1, 2), token_pattern=r"\w+|[^\w\s]")
        blocks.append(vectoriser.fit([texts[row] for row in train]).transform(texts))
    features = sparse.hstack(blocks, format="csr")
    return _probabilities(features[train], codes[train], features, 10.0)


def surface(dataset: Dataset, codes: np.ndarray, train: np.ndarray) -> np.ndarray:
    """Probabilities for every example, from its length, its case and its final punctuation."""
    features = np.array(
        [
            (
                len(text),
                len(words),
                np.log(len(words)),
                text[0].isupper(),
                sum(map(str.isupper, text)) / len(text),
                text[-1] == ".",
                unicodedata.category(text[-1]).startswith("P"),
            )
            for text, words in dataset.sentences
        ]
    )
    return logistic_regression(features[train], codes[train], features)


def _probabilities(train: Any, codes: np.ndarray, test: Any, strength: float) -> np.ndarray:
    return LogisticRegression(C=strength, max_iter=2000).fit(train, codes).predict_proba(test)
