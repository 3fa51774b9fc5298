"""DirectProbe as a scikit-learn estimator, and the features of its clusters."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, Literal, Self, get_args

import numpy as np
import pandas as pd
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from metaprobe.foundation.arguments import pair_codes
from metaprobe.foundation.errors import InputError, suggest
from metaprobe.foundation.estimator import Arrays, Classifier, State, all_or_nothing
from metaprobe.foundation.origins import Origin
from metaprobe.geometry.cloud import Cloud
from metaprobe.geometry.clustering import find_clusters
from metaprobe.geometry.directions import Direction, Directions
from metaprobe.geometry.features import FeatureExtractor, Features
from metaprobe.geometry.hulls import Solver
from metaprobe.geometry.kernels import thread_count
from metaprobe.geometry.layout import Layout, read_distances
from metaprobe.geometry.limits import MAX_MEMORY_GB, MAX_OVERLAPPING, Limits
from metaprobe.geometry.margins import Margin, closest_clusters, support_rows, view_along
from metaprobe.geometry.summary import label_distances
from metaprobe.geometry.verification import verify

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class DirectProbe(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Classifier):
    """Cluster labelled vectors so that the convex hulls of different labels are disjoint.

    DirectProbe [1] describes how a representation lays out a task, without training a classifier.
    It starts with a cluster for each point. It then merges clusters of the same label, closest
    first, unless the merged convex hull would overlap a cluster of another label.

    If each label ends as one cluster, every pair of labels is linearly separable. The distance
    between two clusters is that between their hulls, which is twice the margin of a hard-margin
    SVM.

    Parameters
    ----------
    solver : {"wolfe", "cbc", "highs", "gurobi"}, default="wolfe"
        The method that decides whether two hulls overlap. The default is Wolfe's minimum-norm-point
        method, and the others name a solver of linear programmes. Distances always come from
        Wolfe's method.
    n_jobs : int or None, default=-1
        The number of threads to use, where -1 means every core and None means one. The results do
        not depend on it.
    max_memory_gb : float, default=16
        Any step that is estimated to need more gigabytes than this raises an `InputError` before it
        starts.
    max_overlapping : int, default=100000
        If the labels whose hulls overlap have more points than this, `fit` raises an `InputError`.
        The time that merging takes grows with the square of that number.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The distinct labels, in sorted order.
    n_features_in_ : int
        The width of the training vectors.
    cluster_ids_ : ndarray of shape (n_samples,)
        The cluster of each training example. Clusters are numbered from 0, by label and then by
        their first example.
    cluster_classes_ : ndarray of shape (n_clusters,)
        The label of each cluster.
    cluster_distances_ : ndarray of shape (n_clusters, n_clusters)
        The Euclidean distances between the clusters' hulls, computed on first use.
    conflicts_ : ndarray of shape (n_conflicts,)
        The rows of the training examples whose vector also occurs with another label. Each of them
        is a cluster of its own.

    References
    ----------
    - [1] Yichu Zhou and Vivek Srikumar. "DirectProbe: Studying Representations without
       Classifiers". Proceedings of NAACL-HLT 2021, pages 5070-5083.

    Examples
    --------
    On this line, "b" lies between two groups of "a", so "a" needs two clusters.

    >>> from metaprobe import DirectProbe
    >>> X = [[0], [1], [3], [4], [7], [8]]
    >>> y = ["a", "a", "b", "b", "a", "a"]
    >>> probe = DirectProbe().fit(X, y)
    >>> probe.cluster_ids_.tolist()
    [0, 0, 2, 2, 1, 1]
    >>> probe.cluster_classes_.tolist()
    ['a', 'a', 'b']
    >>> probe.cluster_distances_.round(6).tolist()
    [[0.0, 6.0, 2.0], [6.0, 0.0, 3.0], [2.0, 3.0, 0.0]]

    A new vector gets the label of the nearest hull.

    >>> probe.transform([[5]]).round(6).tolist()
    [[4.0, 2.0, 1.0]]
    >>> probe.predict([[5], [6]]).tolist()
    ['b', 'a']
    >>> probe.score([[5], [6]], ["b", "b"])
    0.5
    >>> probe.verify()
    {'hyperplanes': 2, 'common_points': 1}
    """

    def __init__(
        self,
        *,
        solver: Solver = "wolfe",
        n_jobs: int | None = -1,
        max_memory_gb: float = MAX_MEMORY_GB,
        max_overlapping: int = MAX_OVERLAPPING,
    ) -> None:
        self.solver = solver
        self.n_jobs = n_jobs
        self.max_memory_gb = max_memory_gb
        self.max_overlapping = max_overlapping

    @all_or_nothing
    def fit(self, X: Any, y: Any) -> Self:
        """Find the clusters of the training vectors.

        A warning is given if any vector occurs with more than one label; see `conflicts_`.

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
        self : DirectProbe
            The fitted estimator.
        """
        if self.solver not in get_args(Solver):
            hint = suggest(str(self.solver), get_args(Solver))
            raise InputError(f"There is no solver {self.solver!r}. {hint}")
        vectors, codes = self._check_training(X, y)
        self._adopt(find_clusters(vectors, codes, solver=self.solver, **self._resources()))
        self._layout.cloud.warn_of_conflicts()
        return self

    @property
    def cluster_distances_(self) -> np.ndarray:
        check_is_fitted(self)
        return self._layout.distances

    def transform(self, X: Any) -> np.ndarray:
        """Measure the distance from each vector to each cluster's convex hull.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
            The vectors to measure, one in each row.

        Returns
        -------
        distances : ndarray of shape (n_queries, n_clusters)
            The Euclidean distances, in the units of `X`. A vector inside a hull is at distance 0.

        Examples
        --------
        The two hulls here are the intervals [0, 1] and [3, 4].

        >>> from metaprobe import DirectProbe
        >>> probe = DirectProbe().fit([[0], [1], [3], [4]], ["a", "a", "b", "b"])
        >>> probe.transform([[0.5], [6]]).round(6).tolist()
        [[0.0, 2.5], [5.0, 2.0]]
        """
        vectors = self._check_vectors(X)
        return self._layout.hull_distances(vectors)

    def predict(self, X: Any) -> np.ndarray:
        """Predict the label of the cluster whose hull is nearest to each vector.

        If the nearest is a training vector that has several labels, the label that it has most
        often wins. Equal counts go to the label that is commoner in the whole training set.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
            The vectors to classify, one in each row.

        Returns
        -------
        labels : ndarray of shape (n_queries,)
            The predicted label of each vector, taken from `classes_`.
        """
        vectors = self._check_vectors(X)
        return self.classes_[self._layout.predict(vectors)]

    def support(self, label: Hashable, other: Hashable) -> pd.DataFrame:
        """List the training examples that set the margin between two labels.

        The margin is the distance between the labels' closest clusters, leaving out `conflicts_`.
        Its two ends are weighted means of these examples, and removing any other example would not
        move them. In many dimensions, hundreds of examples can touch a margin.

        Parameters
        ----------
        label, other : hashable
            Two of `classes_`.

        Returns
        -------
        support : pandas.DataFrame
            Each example's `row` in the training vectors, its `label` and its `weight`, with the
            largest of each label first. A label's weights sum to 1, and copies share theirs.

        Examples
        --------
        The point of "a" that is nearest to "b" lies halfway between rows 0 and 1.

        >>> from metaprobe import DirectProbe
        >>> probe = DirectProbe().fit([[0, 0], [0, 2], [-5, 1], [3, 1]], ["a", "a", "a", "b"])
        >>> probe.support("a", "b").round(6).sort_values("row").values.tolist()
        [[0, 'a', 0.5], [1, 'a', 0.5], [3, 'b', 1.0]]
        """
        margin, cloud = self._margin(label, other), self._layout.cloud
        rows, weights = support_rows(cloud, margin)
        labels = self.classes_[cloud.codes[cloud.point_of[rows]]]
        return pd.DataFrame({"row": rows, "label": labels, "weight": weights})

    def direction(
        self, label: Hashable, other: Hashable, kind: Literal["max_margin", "mean"] = "max_margin"
    ) -> Direction:
        """Find the direction from one label to another, in the coordinates of the training vectors.

        Parameters
        ----------
        label, other : hashable
            Two of `classes_`.
        kind : {"max_margin", "mean"}, default="max_margin"
            The normal of the plane that separates all the examples of the two labels most widely,
            or the difference of their means. The first is an `InputError` if no plane separates
            them.

        Returns
        -------
        direction : Direction
            Its unit `vector`, the `offset` of the boundary, and the `gap` between the means.

        Examples
        --------
        >>> from metaprobe import DirectProbe
        >>> probe = DirectProbe().fit([[0], [1], [3], [4]], ["a", "a", "b", "b"])
        >>> probe.direction("a", "b")
        Direction(max_margin, from 'a' to 'b', in 1 dimensions, offset=-2, gap=3)
        """
        check_is_fitted(self)
        directions = Directions(self._layout.cloud, self.classes_.tolist(), origin=self.origin_)
        return directions.between(label, other, kind)

    def plot(self, *labels: Hashable) -> "Figure":
        """Draw the margins between all labels, or the examples of two along their margin.

        Parameters
        ----------
        *labels : hashable
            Two of `classes_`, for the view along their margin with the `support` marked. With none,
            the figure is the matrix of margins; or that view, if there are only two labels.

        Returns
        -------
        figure : matplotlib.figure.Figure
            Its `savefig` writes SVG or PDF.
        """
        from metaprobe.foundation.style import styled
        from metaprobe.learners.margin_figures import margin_matrix, margin_view

        check_is_fitted(self)
        with styled():
            if not labels and len(self.classes_) > 2:
                return margin_matrix(label_distances(self._layout), self.classes_.tolist())
            if len(pair := labels or self.classes_.tolist()) != 2:
                raise InputError("`plot` takes two labels or none, as in plot('a', 'b').")
            return margin_view(view_along(self._layout.cloud, self._margin(*pair)), pair)

    def _margin(self, label: Hashable, other: Hashable) -> Margin:
        check_is_fitted(self)
        margin = closest_clusters(self._layout, *pair_codes(self.classes_.tolist(), label, other))
        if margin is None:
            raise InputError(
                f"There is no margin between {label!r} and {other!r}, because every vector of one "
                "of them also occurs with another label. `conflicts_` lists those rows."
            )
        return margin

    def verify(self) -> dict[str, int]:
        """Prove that the clusters are correct, by checking a witness for each pair of them.

        Two clusters of different labels must have a hyperplane that separates them. Two clusters of
        the same label must have a reason not to merge: a point that their joint hull shares with a
        cluster of another label. A pair of examples from `conflicts_` whose labels differ is
        skipped, since the two may coincide.

        Returns
        -------
        counts : dict of str to int
            How many pairs had each kind of witness, under "hyperplanes" and "common_points".

        Raises
        ------
        AssertionError
            If a cluster mixes labels or has merged a conflicting example, or if a pair of clusters
            has no witness.

        Examples
        --------
        The "b" in the middle is separated from each "a", and it keeps those two from merging.

        >>> from metaprobe import DirectProbe
        >>> DirectProbe().fit([[0], [1], [2]], ["a", "b", "a"]).verify()
        {'hyperplanes': 2, 'common_points': 1}
        """
        check_is_fitted(self)
        return verify(self._layout, self.solver)

    def _resources(self) -> dict[str, Any]:
        limits = Limits(self.max_memory_gb, self.max_overlapping)
        return {"threads": thread_count(self.n_jobs), "limits": limits}

    def _adopt(self, layout: Layout) -> None:
        self._layout = layout
        self._n_features_out = len(layout.members)
        self.cluster_ids_ = layout.ids
        self.cluster_classes_ = self.classes_[layout.codes]
        self.conflicts_ = layout.cloud.conflicting_examples

    def _from_clusters(
        self,
        vectors: np.ndarray,
        codes: np.ndarray,
        classes: list[str],
        clusters: Arrays,
        origin: Origin,
    ) -> Self:
        """Become fitted with the clusters that a study has stored."""
        self.classes_, self.n_features_in_ = np.array(classes), vectors.shape[1]
        self.origin_ = origin
        cloud, distances = Cloud.from_vectors(vectors, codes), read_distances(clusters)
        self._adopt(Layout(cloud, clusters["ids"], distances=distances, **self._resources()))
        return self

    def _state(self) -> State:
        cloud = self._layout.cloud
        arrays = {name: getattr(cloud, name) for name in ("points", "point_of", "codes", "centre")}
        return {**arrays, "ids": self.cluster_ids_}, {"radius": cloud.radius}

    def _restore(self, arrays: Arrays, facts: dict[str, Any]) -> None:
        parts = (arrays[name] for name in ("points", "point_of", "codes", "centre"))
        points, point_of, codes, centre = parts
        cloud = Cloud(points, point_of, codes, centre, facts["radius"])
        # The compiled solvers do not check their indexes, so a file's must be checked here.
        if points.shape != (len(codes), self.n_features_in_) or centre.shape != points.shape[1:]:
            raise ValueError("its arrays differ in shape")
        if not np.array_equal(np.unique(point_of), np.arange(len(points))):
            raise ValueError("its examples do not match its vectors")
        distances = read_distances(arrays)
        self._adopt(Layout(cloud, arrays["ids"], distances=distances, **self._resources()))


def geometric_features(probe: DirectProbe, X: Any, k: int = 10) -> Features:
    """Describe each vector by its geometric relation to the nearest clusters of a `DirectProbe`.

    These are the features that `MetaProbe` learns from [1]. Clusters of one example are ignored,
    and the rest are ranked by the distance from the vector to their hulls. Each of the `k` nearest
    gets three groups of features: those of the cluster alone, those of its distance to the vector,
    and those of how its margins would change if the vector joined it. docs/method.md defines each
    one.

    Parameters
    ----------
    probe : DirectProbe
        A fitted probe, which supplies the clusters.
    X : array-like of shape (n_queries, n_features)
        The vectors to describe, one in each row.
    k : int, default=10
        The number of nearest clusters to describe for each vector. Each of them gets 10 + 5k
        features, which is 60 by default.

    Returns
    -------
    features : Features
        An object with the attributes below, in which the nearest cluster comes first. If there are
        fewer than `k` clusters, `clusters` and `labels` are padded with -1, and the rest with 0.

        - `values`, (n_queries, k, 10 + 5k), holds the features, and `names` lists their names.
        - `clusters`, (n_queries, k), holds the id of each cluster.
        - `labels`, (n_queries, k), holds the index of each cluster's label in `probe.classes_`.
        - `distances` and `centroid_distances`, (n_queries, k), are to each hull and each centroid.
        - `positions`, (n_queries, k, k), locates the vector in the margin between clusters i and j.
          It is 1 on the edge at cluster i, and -1 on the edge at cluster j.
        - `label_distances`, (n_queries, n_classes), is the distance to each label's nearest hull,
          among all the clusters.

    References
    ----------
    - [1] Yichu Zhou and Vivek Srikumar. "METAPROBE: A Representation- and Task-Agnostic Probe".
       Proceedings of the 6th BlackboxNLP Workshop: Analyzing and Interpreting Neural Networks for
       NLP, 2023. doi:10.18653/v1/2023.blackboxnlp-1.18

    Examples
    --------
    The point 1.5 lies between the hulls [0, 1] and [3, 4].

    >>> from metaprobe import DirectProbe, geometric_features
    >>> probe = DirectProbe().fit([[0], [1], [3], [4]], ["a", "a", "b", "b"])
    >>> features = geometric_features(probe, [[1.5]], k=2)
    >>> features.values.shape
    (1, 2, 20)
    >>> features.clusters.tolist(), features.distances.round(6).tolist()
    ([[0, 1]], [[0.5, 1.5]])

    Its nearest cluster holds half of the examples. If the point joined that cluster, the gap to the
    other would shrink from 2 to 1.5, which is a loss of a quarter.

    >>> nearest = dict(zip(features.names, features.values[0, 0].round(6).tolist()))
    >>> nearest["c_num"], nearest["inside"], nearest["x_mdis_1"]
    (0.5, 0.0, 0.25)
    """
    vectors = probe._check_vectors(X)
    return FeatureExtractor(probe._layout, k).extract(vectors)
