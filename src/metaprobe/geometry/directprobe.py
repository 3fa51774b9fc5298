"""DirectProbe as a scikit-learn estimator."""

from typing import Any, Self, get_args

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from metaprobe.base import Arrays, Classifier, State
from metaprobe.errors import InputError, suggest
from metaprobe.geometry.cloud import Cloud
from metaprobe.geometry.clustering import find_clusters
from metaprobe.geometry.hulls import Solver
from metaprobe.geometry.kernels import thread_count
from metaprobe.geometry.layout import Layout, read_distances
from metaprobe.geometry.limits import MAX_MEMORY_GB, MAX_OVERLAPPING, Limits
from metaprobe.geometry.verification import verify


class DirectProbe(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Classifier):
    """Cluster labelled vectors so that the convex hulls of different labels are disjoint.

    Parameters
    ----------
    solver : who decides whether two hulls overlap: "wolfe", or a linear programme solved by "cbc",
        "highs" or "gurobi". Distances always come from Wolfe's method.
    n_jobs : threads; -1 uses every core. Results do not depend on it.
    max_memory_gb : work that is estimated to need more is refused at once.
    max_overlapping : the most points that overlapping labels may hold; merging is quadratic in it.

    Attributes
    ----------
    classes_ : (labels,) sorted.
    cluster_ids_ : (n,) the cluster of each training point.
    cluster_classes_ : (c,) the label of each cluster.
    cluster_distances_ : (c, c) distances between hulls, computed on first use.
    conflicts_ : the training points that coincide with one of another label. Each stays single.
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

    def fit(self, X: Any, y: Any) -> Self:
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
        """(m, c): the distance from each row to each cluster's hull, 0 inside it."""
        vectors = self._check_vectors(X)
        return self._layout.hull_distances(vectors)

    def predict(self, X: Any) -> np.ndarray:
        """The label of the nearest hull. Of a vector's several labels, the commonest there."""
        vectors = self._check_vectors(X)
        return self.classes_[self._layout.predict(vectors)]

    def verify(self) -> dict[str, int]:
        """Prove the clusters right from witnesses, or raise `AssertionError`.

        Each pair of clusters with different labels must have a separating hyperplane, and each pair
        with one label a point that their joint hull shares with another label's. Returns how many
        witnesses of each kind were checked.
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
