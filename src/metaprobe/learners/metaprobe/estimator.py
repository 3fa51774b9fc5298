"""MetaProbe as a scikit-learn estimator."""

from collections.abc import Collection, Sequence
from typing import Any, Self, get_args

import numpy as np
import pandas as pd
from sklearn.base import clone

from metaprobe.data.in_memory import read_strings
from metaprobe.foundation.artefacts import PathLike
from metaprobe.foundation.errors import InputError, suggest
from metaprobe.foundation.estimator import Arrays, Classifier, State, all_or_nothing, seed_from
from metaprobe.foundation.origins import Origin
from metaprobe.foundation.schema import parse
from metaprobe.geometry.features import FeatureExtractor, Features
from metaprobe.geometry.ties import tie_counts
from metaprobe.learners.directprobe import DirectProbe
from metaprobe.learners.metaprobe.explanation import explain
from metaprobe.learners.metaprobe.optimisation import Optimisation
from metaprobe.learners.metaprobe.sampling import Blends
from metaprobe.learners.metaprobe.soft import SoftModel
from metaprobe.learners.metaprobe.soft_explanation import explain_soft
from metaprobe.learners.metaprobe.soft_weights import SoftWeights
from metaprobe.learners.metaprobe.variants import Variant
from metaprobe.learners.metaprobe.weights import VotedFeatures, Weights, fit_weights, read_weights


class MetaProbe(Classifier):
    """Predict an ensemble's label distribution from the geometry of the training vectors.

    MetaProbe [1] predicts how classifiers would vote on a vector, rather than its true label. It
    clusters the training vectors with `DirectProbe` [2], and describes a new vector by its
    `geometric_features`. A linear function of those features scores each label, and a softmax turns
    the scores into a distribution. The weights of that function are either learned, by minimising
    the KL divergence from an ensemble's votes, or loaded from a file.

    With `weights="soft"`, the features come from soft margins between the labels instead of from
    clusters. Start with those: they are the closest to the votes, they stay fast when labels
    overlap, and `explain` gives their reasons in words and training examples.

    Parameters
    ----------
    weights : str or path-like, default=None
        The weights to use instead of learning them. Three sets ship with the package: "soft";
        "universal", for the "robust" variant; and "published", the ten largest that the paper [1]
        reports. Anything else is the path of a file that a study wrote. No ensemble is then
        trained, and `variant`, `k`, `n_points`, `ensemble`, `optimizer` and `penalty` have no
        effect. With "soft", nor have `probe` and `random_state`.
    variant : {"paper", "robust"}, default="paper"
        The form of the model. "paper" sums the geometric features (60 when `k` is 10) over each
        label's nearby clusters. "robust" uses a few features that do not depend on the vectors'
        scale, and gives almost no probability to a label that has no cluster nearby.
    k : int, default=10
        The number of nearest clusters that are considered for each vector.
    n_points : int, default=2000
        The number of points to learn the weights from. Each is a random convex combination of two
        training vectors, and its target is the ensemble's votes on it.
    ensemble : classifier, default=None
        The classifier to imitate, which must have `predict_proba`. A copy of it is fitted on the
        training set. The default is a `ClassifierEnsemble` with its default grid.
    optimizer : {"lbfgs", "adam"}, default="lbfgs"
        The method that minimises the loss. The loss is convex, which suits L-BFGS, whereas "adam"
        is the paper's mini-batch descent.
    penalty : float, default=1e-5
        The strength of the ridge (L2) penalty on the weights.
    probe : DirectProbe, default=None
        A probe whose parameters, such as its threads and limits, are used for the clustering. A
        copy of it is fitted. The default is `DirectProbe()`.
    random_state : int, RandomState instance or None, default=0
        The seed for the sampled points, the default ensemble and the batches of "adam".

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The distinct labels, in sorted order.
    n_features_in_ : int
        The width of the training vectors.
    probe_ : DirectProbe or None
        The fitted probe, which holds the clusters. The soft weights have none.
    weights_ : dict of str to float
        The weight of each feature, by the feature's name.

    References
    ----------
    - [1] Yichu Zhou and Vivek Srikumar. "METAPROBE: A Representation- and Task-Agnostic Probe".
       Proceedings of the 6th BlackboxNLP Workshop: Analyzing and Interpreting Neural Networks for
       NLP, 2023. doi:10.18653/v1/2023.blackboxnlp-1.18
    - [2] Yichu Zhou and Vivek Srikumar. "DirectProbe: Studying Representations without
       Classifiers". Proceedings of NAACL-HLT 2021, pages 5070-5083.

    Examples
    --------
    With shipped weights, no ensemble is trained. The point 2 is halfway between the two
    labels, so classifiers are expected to split evenly on it.

    >>> from metaprobe import MetaProbe
    >>> X, y = [[0], [1], [3], [4]], ["a", "a", "b", "b"]
    >>> shipped = MetaProbe(weights="universal").fit(X, y)
    >>> shipped.predict_proba([[0.5], [2], [3.5]]).round(2).tolist()
    [[1.0, 0.0], [0.5, 0.5], [0.0, 1.0]]
    >>> shipped.predict([[0.5], [3.5]]).tolist()
    ['a', 'b']
    >>> shipped.explain([[0.5]])["nearest_clusters"].tolist()
    [[0, 1]]

    Otherwise the weights are learned, here by imitating a logistic regression.

    >>> from sklearn.linear_model import LogisticRegression
    >>> learned = MetaProbe(ensemble=LogisticRegression(), n_points=100).fit(X, y)
    >>> len(learned.weights_)
    60
    >>> learned.score([[0.5], [3.5]], ["a", "b"])
    1.0
    """

    _soft: SoftModel | None = None
    _suspects: Collection[int] = ()  # the training rows that a study's audit suspects
    _texts: Sequence[str] | None = None  # those of the training examples, if a study has them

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

    @all_or_nothing
    def fit(self, X: Any, y: Any) -> Self:
        """Find the training vectors' clusters or soft margins, and learn or load the weights.

        Unless `weights` is given, this also trains the ensemble and collects its votes.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training vectors, as a NumPy array, a data frame or a torch tensor. Every value must
            be finite.
        y : array-like of shape (n_samples,)
            The label of each vector. There must be at least two distinct labels, which may have any
            hashable type except fractional floats.

        Returns
        -------
        self : MetaProbe
            The fitted estimator.
        """
        options = parse(Optimisation, {"optimizer": self.optimizer, "penalty": self.penalty})
        if self.variant not in get_args(Variant):
            hint = suggest(str(self.variant), get_args(Variant))
            raise InputError(f"There is no variant {self.variant!r}. {hint}")
        if self.n_points < 1:
            raise InputError(f"n_points must be at least 1, not {self.n_points}.")
        given = None if self.weights is None else read_weights(self.weights)
        vectors, codes = self._check_training(X, y)
        self._soft = self._texts = None
        if isinstance(given, SoftWeights):
            self.probe_: Any = None
            self._soft = SoftModel.fit(vectors, codes, given)
            return self
        self.probe_ = self._new_probe().fit(vectors, self.classes_[codes])
        self.probe_.origin_ = self.origin_
        self._extractor = FeatureExtractor(self.probe_._layout, given.k if given else self.k)
        if given:
            self._weights = given
            return self

        from metaprobe.learners.ensemble import ClassifierEnsemble

        seed = seed_from(self.random_state)
        ensemble = ClassifierEnsemble(random_state=seed) if self.ensemble is None else self.ensemble
        points = Blends.draw(len(vectors), self.n_points, seed).points(vectors)
        votes = clone(ensemble).fit(vectors, codes).predict_proba(points)
        voted = VotedFeatures(self._extractor.extract(points), votes)
        self._weights = fit_weights([voted], self.variant, options, seed=seed)
        return self

    @property
    def weights_(self) -> dict[str, float]:
        return (self._soft.weights if self._soft else self._weights).record()["weights"]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict the share of classifiers that would vote for each label.

        Except with the soft weights, a vector that occurs in the training set with several labels
        gets the shares of those labels.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
            The vectors to classify, one in each row.

        Returns
        -------
        probabilities : ndarray of shape (n_queries, n_classes)
            The predicted distributions, in the order of `classes_`. Each row sums to 1.
        """
        if self._soft:
            return self._soft.predict_proba(self._check_vectors(X))
        features, ties = self._measure(X)
        return self._weights.predict_proba(features, ties)

    def explain(self, X: Any, training_texts: Any = None, *, labels: Any = None) -> pd.DataFrame:
        """Show each vector's predicted distribution, and which features led to it.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
            The vectors to explain, one in each row.
        training_texts : array-like of shape (n_samples,), optional
            The text of each training example, for the soft weights' `reason` to quote. By default
            it gives their row numbers.
        labels : pair of labels, or array-like of shape (n_queries, 2), optional
            The two labels to set against each other, such as those that an ensemble disputes. The
            contributions, `position`, the pulls and `reason` are then about the first in place of
            the predicted label, and the second in place of the runner-up.

        Returns
        -------
        explanation : pandas.DataFrame
            A row for each vector, with these columns.

            - `predicted` and `runner_up` are the two likeliest labels.
            - `entropy` is the entropy of the predicted distribution, in bits.
            - `confusable` lists the other labels whose probability is at least 0.05.
            - `p:<label>` is the probability of that label.
            - `contribution:<feature>` is how much that feature favours the predicted label over the
              runner-up. The contributions sum to the difference between the two labels' scores,
              which is their log odds before 0.1% is spread over all labels by the soft or robust
              weights. They are all 0 if the robust variant finds no cluster of the runner-up
              nearby, or if the vector occurs in the training set with several labels.

            Weights on clusters add `nearest_clusters`, the ids of those, nearest first. The soft
            weights add these columns instead.

            - `position` is the place across the linear soft margin between the two likeliest
              labels. It is 1 on the predicted label's edge, and -1 on the runner-up's.
            - `pull_to_predicted` and `pull_to_runner_up` each list up to three training rows of
              that label, counted from 0, which do most to move the two labels' scores its way.
            - `reason` says the same in sentences.

        Examples
        --------
        The first point is inside the hull of "a". The second is only just nearer to "a" than to
        "b".

        >>> from metaprobe import MetaProbe
        >>> probe = MetaProbe(weights="universal").fit([[0], [1], [3], [4]], ["a", "a", "b", "b"])
        >>> explanation = probe.explain([[0.5], [1.9]])
        >>> explanation[["predicted", "runner_up", "confusable"]]
          predicted runner_up confusable
        0         a         b         []
        1         a         b        [b]

        The soft weights name the training examples behind their answer.

        >>> X, texts = [[0, 1], [0, -1], [1, 1], [1, -1]], ["hail", "fog", "heat", "breeze"]
        >>> soft = MetaProbe(weights="soft").fit(X, ["bad", "bad", "fine", "fine"])
        >>> soft.explain([[0.4, 1]], texts).reason[0].split(". ")[2]
        'The strongest pull towards “bad” is from “hail”'
        """
        vectors = self._check_vectors(X)
        pairs = None if labels is None else self._pairs(labels, len(vectors))
        if self._soft:
            texts = self._texts
            if training_texts is not None:
                texts = read_strings(training_texts, "training_texts", numbers=True)
            if texts is not None and len(texts) != (n_train := self._soft.counts.sum()):
                raise InputError(
                    f"training_texts has {len(texts)} texts, but there were {n_train} training "
                    "vectors. Give one for each of those, in the order that `fit` had them."
                )
            return explain_soft(
                self._soft, vectors, self.classes_.tolist(), texts, self._suspects, pairs
            )
        if training_texts is not None:
            raise InputError('Only weights="soft" quotes training_texts. Leave them out.')
        features, ties = self._measure(X)
        return explain(self._weights, features, self.classes_.tolist(), ties, pairs)

    def _pairs(self, labels: Any, count: int) -> np.ndarray:
        given, known = np.asarray(labels, object), self.classes_.tolist()
        if given.shape not in ((2,), (count, 2)):
            raise InputError(
                f"`labels` must be two labels, or two for each of the {count} vectors."
            )
        if unknown := [label for label in given.flat if label not in known]:
            raise InputError(f"There is no label {unknown[0]!r}. Give two of {known[:20]}.")
        codes = np.array([known.index(label) for label in given.flat]).reshape(-1, 2)
        if (codes[:, 0] == codes[:, 1]).any():
            raise InputError("The two `labels` are the same. Give two different ones.")
        return np.broadcast_to(codes, (count, 2))

    def _measure(self, X: Any) -> tuple[Features, np.ndarray]:
        vectors = self._check_vectors(X)
        features = self._extractor.extract(vectors)
        return features, tie_counts(self.probe_._layout.cloud, vectors, features.label_distances)

    def _new_probe(self) -> DirectProbe:
        return DirectProbe() if self.probe is None else clone(self.probe)

    @classmethod
    def _parameter_classes(cls) -> list[type[Classifier]]:
        from metaprobe.learners.ensemble import ClassifierEnsemble

        return [ClassifierEnsemble, DirectProbe, MetaProbe]

    @classmethod
    def _from_parts(cls, probe: DirectProbe, weights: Weights) -> Self:
        """A fitted estimator, from the clusters and the weights that a study has stored."""
        fitted = cls(variant=weights.variant, k=weights.k)
        fitted.classes_, fitted.n_features_in_ = probe.classes_, probe.n_features_in_
        fitted.probe_, fitted._weights, fitted.origin_ = probe, weights, probe.origin_
        fitted._extractor = FeatureExtractor(probe._layout, weights.k)
        return fitted

    @classmethod
    def _from_soft(
        cls,
        model: SoftModel,
        classes: Sequence[str],
        texts: Sequence[str],
        suspects: Collection[int],
        origin: Origin,
    ) -> Self:
        """A fitted estimator, from the soft geometry that a study has stored."""
        fitted = cls(weights="soft")
        fitted.classes_, fitted.n_features_in_ = np.array(classes), len(model.scaling.centre)
        fitted.probe_, fitted._soft, fitted._texts = None, model, texts
        fitted._suspects, fitted.origin_ = suspects, origin
        return fitted

    def _state(self) -> State:
        if self._soft:
            return self._soft.state()
        arrays, facts = self.probe_._state()
        arrays |= self.probe_._layout.stored_distances()  # so that loading solves nothing
        return arrays, {**facts, "model": self._weights.record()}

    def _restore(self, arrays: Arrays, facts: dict[str, Any]) -> None:
        if facts["model"]["variant"] == SoftWeights.variant:
            self.probe_, self._soft = None, SoftModel.from_state(arrays, facts)
            return
        self._weights = Weights.from_record(facts["model"])
        self.probe_ = self._new_probe()
        self.probe_.classes_, self.probe_.n_features_in_ = self.classes_, self.n_features_in_
        self.probe_.origin_ = self.origin_
        self.probe_._restore(arrays, facts)
        self._extractor = FeatureExtractor(self.probe_._layout, self._weights.k)
