"""Classifiers that a probe's score should be read against."""

import unicodedata
import warnings
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import pairwise_distances_argmin
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.extmath import randomized_svd

from metaprobe.data.dataset import Dataset
from metaprobe.foundation.arrays import first_seen
from metaprobe.foundation.memory import require_scores_fit
from metaprobe.learners.logistic import ABSENT
from metaprobe.learners.metaprobe.soft_weights import USUAL_EXAMPLES, with_floor
from metaprobe.learners.scaling import Scaling

# C for 2000 examples, and the factor on the logits, as `python -m benchmarks soft_fit` prints them.
TUNED_STRENGTH, TUNED_SHARPNESS = 60, 2.1
WORD = r"\w+|[^\w\s]"
WORD_WIDTH, EXAMPLES_AN_AXIS = 256, 10  # of `word_vectors`, which more axes would only blur


def logistic_regression(train: np.ndarray, codes: np.ndarray, test: np.ndarray) -> np.ndarray:
    """(m, labels) probabilities. Standardising makes the default penalty suit any model's scale."""
    require_scores_fit("Logistic regression", len(train), codes.max() + 1, arrays=2)
    scaler = StandardScaler().fit(train)
    fitted = _regression(1.0).fit(scaler.transform(train), codes)
    return fitted.predict_proba(scaler.transform(test))


def tuned_logistic_regression(train: np.ndarray, codes: np.ndarray, test: np.ndarray) -> np.ndarray:
    """(m, labels) predicted votes: MetaProbe's strongest simple rival.

    Its penalty and the factor on its logits were tuned to predict an ensemble's votes, on the tasks
    that the soft weights were fitted on. It sees the vectors as those weights do.
    """
    strength = TUNED_STRENGTH * USUAL_EXAMPLES / len(train)
    return sharpened(scaled_logits(train, codes, test, strength), TUNED_SHARPNESS)


def scaled_logits(
    train: np.ndarray, codes: np.ndarray, test: np.ndarray, strength: float
) -> np.ndarray:
    """(m, labels), by a logistic regression with this `C` on vectors of RMS radius 1."""
    require_scores_fit("Logistic regression", len(train), codes.max() + 1, arrays=2)
    scaling = Scaling.fit(train)
    fitted = _regression(strength).fit(scaling.apply(train), codes)
    return np.log(fitted.predict_proba(scaling.apply(test)).astype(np.float64) + 1e-30)


def sharpened(logits: np.ndarray, factor: float) -> np.ndarray:
    return with_floor(softmax(factor * logits, axis=1))


def nearest_neighbour(train: np.ndarray, codes: np.ndarray, test: np.ndarray) -> np.ndarray:
    """The nearest training vector's label; if it has several, the commonest there."""
    centre, ids = train.mean(axis=0, dtype=np.float64), first_seen(map(np.ndarray.tobytes, train))
    counts = sparse.csr_array((np.ones(len(ids)), (ids, codes)))
    nearest = ids[pairwise_distances_argmin(test - centre, train - centre)]
    # Labels that are level there go by their share of the whole training set.
    return (counts[nearest].toarray() + np.bincount(codes) / len(codes)).argmax(axis=1)


class TextFeatures(NamedTuple):
    """A row for every example, and the `C` that suits a logistic regression on them."""

    matrix: Any
    strength: float

    def logits(self, codes: np.ndarray, train: np.ndarray) -> np.ndarray:
        return _logits(self.matrix, codes, train, self.strength)

    def scores(self, values: np.ndarray, train: np.ndarray, target: str) -> np.ndarray:
        """(examples, columns): a continuous target's predictions, or each label's log odds."""
        if target == "continuous":
            fitted = Ridge().fit(self.matrix[train], values[train])
            return fitted.predict(self.matrix).reshape(values.shape)
        logits = (
            _logits(self.matrix, own, train, self.strength, 2) for own in values.T.astype(int)
        )
        return np.hstack([np.diff(own) for own in logits])


def lexical(dataset: Dataset, train: np.ndarray) -> TextFeatures:
    """The TF-IDF of each example's words and word pairs, as the rows `train` weigh them.

    Each target's words form a block of their own, beside those of the whole sentence. So do those
    of its pair, and of each other column in a template.
    """
    options = {"ngram_range": (1, 2), "token_pattern": WORD}
    return _tfidf(_parts(dataset), options, train)


def characters(dataset: Dataset, train: np.ndarray) -> TextFeatures:
    """The same, for runs of 2 to 4 characters. Where there are targets, only theirs count."""
    n_targets, parts = len(dataset.word_spans[0]), _parts(dataset)
    options = {"analyzer": "char_wb", "ngram_range": (2, 4), "lowercase": False}
    return _tfidf(parts[1 : 1 + n_targets] or parts, options, train)


def length(dataset: Dataset, train: np.ndarray) -> TextFeatures:
    """The lengths of each example's parts, and the places of its targets.

    Each count of words also has a feature of its own, so that the relation need not be monotonic.
    """
    parts = _parts(dataset)
    words = np.transpose([[len(text.split()) for text in part] for part in parts])
    places = np.array([[start for start, _ in spans] for spans in dataset.word_spans], int)
    counts = np.hstack([words, places.reshape(len(words), -1)])
    logs = np.log1p(np.column_stack([counts, *(list(map(len, part)) for part in parts)]))
    scaled = StandardScaler().fit(logs[train]).transform(logs)
    exact = OneHotEncoder(handle_unknown="ignore").fit(counts[train]).transform(counts)
    return TextFeatures(sparse.hstack([scaled, exact], format="csr"), 1.0)


def word_vectors(dataset: Dataset, train: np.ndarray) -> np.ndarray:
    """(examples, width): which words each example has, along training's main axes of variation.

    These are dense, so any probe can learn from them as from a model's vectors.
    """
    options = {"token_pattern": WORD, "binary": True, "use_idf": False, "norm": None}
    counts = _tfidf(_parts(dataset), options, train).matrix
    width = min(WORD_WIDTH, len(train) // EXAMPLES_AN_AXIS + 1, counts.shape[1])
    axes = randomized_svd(counts[train], width, random_state=0)[2]
    return np.asarray(counts @ axes.T, np.float32)


def surface(dataset: Dataset, train: np.ndarray) -> TextFeatures:
    """Each example's length, its case and its final punctuation."""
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
    return TextFeatures(StandardScaler().fit(features[train]).transform(features), 1.0)


TEXT_CONTROLS = {"lexical": lexical, "characters": characters, "length": length}


def _parts(dataset: Dataset) -> list[tuple[str, ...]]:
    """The examples' texts, then each of their targets, then each of their other columns."""
    examples = zip(dataset.columns["texts"], dataset.target_spans, dataset.others, strict=True)
    rows = (
        [text, *(text[a:b] for a, b in targets), *(own.strip() or "-" for own in others.values())]
        for text, targets, others in examples
    )
    return list(zip(*rows, strict=True))


def _tfidf(parts: list[tuple[str, ...]], options: dict, train: np.ndarray) -> TextFeatures:
    blocks = [
        TfidfVectorizer(**options).fit([texts[row] for row in train]).transform(texts)
        for texts in parts
    ]
    return TextFeatures(sparse.hstack(blocks, format="csr"), 10.0)


def _logits(
    features: Any, codes: np.ndarray, train: np.ndarray, strength: float, n_labels: int = 0
) -> np.ndarray:
    """(examples, labels). A label that these training rows lack is all but impossible."""
    found = np.full((len(codes), n_labels or codes.max() + 1), ABSENT)
    present = np.unique(codes[train])
    found[:, present] = 0
    if len(present) > 1:
        with warnings.catch_warnings():  # scikit-learn warns if most labels are rare
            warnings.filterwarnings("ignore", "The number of unique classes")
            model = _regression(strength).fit(features[train], codes[train])
        # With two labels, there is one column: the second's logit less the first's.
        logits = model.decision_function(features).reshape(len(codes), -1)
        found[:, present[-logits.shape[1] :]] = logits
    return found


def _regression(strength: float) -> LogisticRegression:
    return LogisticRegression(C=strength, max_iter=2000)
