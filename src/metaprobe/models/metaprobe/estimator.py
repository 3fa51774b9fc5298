"""MetaProbe as a scikit-learn estimator."""

from typing import TYPE_CHECKING, Any, Self, get_args

import numpy as np
from sklearn.base import clone

from metaprobe.artefacts import PathLike
from metaprobe.base import Arrays, Classifier, State, seed_from
from metaprobe.errors import InputError, suggest
from metaprobe.geometry.directprobe import DirectProbe
from metaprobe.geometry.features import FeatureExtractor, Features
from metaprobe.geometry.ties import tie_counts
from metaprobe.models.metaprobe.explanation import explain
from metaprobe.models.metaprobe.optimisation import Optimisation
from metaprobe.models.metaprobe.sampling import Blends
from metaprobe.models.metaprobe.variants import Variant
from metaprobe.models.metaprobe.weights import VotedFeatures, Weights, fit_weights
from metaprobe.schema import parse

if TYPE_CHECKING:
    import pandas as pd


class MetaProbe(Classifier):
    """Predict an ensemble's label distribution from the geometry of DirectProbe's clusters.

    Parameters
    ----------
    weights : "universal" for the shipped weights, or the path of weights that a study wrote. No
        classifier is then trained, and the parameters from `variant` to `penalty` are not used.
    variant : "paper" sums 60 features over each label's clusters. "robust" uses a few scale-free
        ones, and masks the labels that have no cluster nearby.
    k : the number of nearest clusters that are looked at.
    n_points : blends of training vectors to learn from.
    ensemble : a classifier with `predict_proba` to imitate; the default is `ClassifierEnsemble()`.
    optimizer : "lbfgs", or the paper's "adam".
    penalty : the ridge penalty on the weights.
    probe : a `DirectProbe` whose parameters to use, such as its threads and limits.

    Attributes
    ----------
    classes_ : (labels,) sorted.
    probe_ : the fitted `DirectProbe`.
    weights_ : each feature's weight, by name.
    """

    def __init__(
        self,
        *,
        weights: PathLike | None = None,
        variant: Variant = "paper",
        k: int = 10,
        n_points: int = 2000,
        ensemble: Any = None,
        optimizer: str = "lbfgs",
        penalty: float = 1e-5,
        probe: DirectProbe | None = None,
        random_state: Any = 0,
    ) -> None:
        self.weights = weights
        self.variant = variant
        self.k = k
        self.n_points = n_points
        self.ensemble = ensemble
        self.optimizer = optimizer
        self.penalty = penalty
        self.probe = probe
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        options = parse(Optimisation, {"optimizer": self.optimizer, "penalty": self.penalty})
        if self.variant not in get_args(Variant):
            hint = suggest(str(self.variant), get_args(Variant))
            raise InputError(f"There is no variant {self.variant!r}. {hint}")
        if self.n_points < 1:
            raise InputError(f"n_points must be at least 1, not {self.n_points}.")
        given = None if self.weights is None else Weights.load(self.weights)
        vectors, codes = self._check_training(X, y)
        self.probe_ = self._new_probe().fit(vectors, self.classes_[codes])
        self._extractor = FeatureExtractor(self.probe_._layout, given.k if given else self.k)
        if given:
            self._weights = given
            return self

        from metaprobe.models.ensemble import ClassifierEnsemble

        seed = seed_from(self.random_state)
        ensemble = ClassifierEnsemble(random_state=seed) if self.ensemble is None else self.ensemble
        points = Blends.draw(len(vectors), self.n_points, seed).points(vectors)
        votes = clone(ensemble).fit(vectors, codes).predict_proba(points)
        voted = VotedFeatures(self._extractor.extract(points), votes)
        self._weights = fit_weights([voted], self.variant, options, seed=seed)
        return self

    @property
    def weights_(self) -> dict[str, float]:
        return self._weights.record()["weights"]

    def predict_proba(self, X: Any) -> np.ndarray:
        """(m, labels): the predicted label distribution."""
        features, ties = self._measure(X)
        return self._weights.predict_proba(features, ties)

    def predict(self, X: Any) -> np.ndarray:
        probabilities = self.predict_proba(X)
        return self.classes_[probabilities.argmax(axis=1)]

    def explain(self, X: Any) -> "pd.DataFrame":
        """A row for each point: its two likeliest labels, its distribution (`p:<label>`) and that
        distribution's entropy in bits, the confusable labels, the nearest clusters, and how far
        each feature favours the first label over the second (`contribution:<feature>`).
        """
        features, ties = self._measure(X)
        return explain(self._weights, features, self.classes_.tolist(), ties)

    def _measure(self, X: Any) -> tuple[Features, np.ndarray]:
        vectors = self._check_vectors(X)
        features = self._extractor.extract(vectors)
        return features, tie_counts(self.probe_._layout.cloud, vectors, features.label_distances)

    def _new_probe(self) -> DirectProbe:
        return DirectProbe() if self.probe is None else clone(self.probe)

    def _state(self) -> State:
        arrays, facts = self.probe_._state()
        arrays |= self.probe_._layout.stored_distances()  # so that loading solves nothing
        return arrays, {**facts, "model": self._weights.record()}

    def _restore(self, arrays: Arrays, facts: dict[str, Any]) -> None:
        self._weights = Weights.from_record(facts["model"])
        self.probe_ = self._new_probe()
        self.probe_.classes_, self.probe_.n_features_in_ = self.classes_, self.n_features_in_
        self.probe_._restore(arrays, facts)
        self._extractor = FeatureExtractor(self.probe_._layout, self._weights.k)
