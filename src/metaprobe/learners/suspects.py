"""Finding wrong labels: each example is predicted from the others, by kernel ridge regression.

Ridge regression's predictions for left-out examples follow from one fit on all of them, so nothing
is trained twice.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import cholesky, inv, solve, solve_triangular
from sklearn.kernel_approximation import Nystroem
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils import gen_batches

from metaprobe.data.dataset import Dataset
from metaprobe.data.grouping import alike_vectors, group_examples
from metaprobe.data.labelling import LabelNames, Targets, without_texts
from metaprobe.foundation.arguments import encode_labels, finite_rows, group_numbers, labelled_rows
from metaprobe.foundation.errors import InputError
from metaprobe.foundation.estimator import seed_from
from metaprobe.foundation.layer_arguments import read_layers
from metaprobe.foundation.memory import require_scores_fit
from metaprobe.foundation.progress import progress
from metaprobe.geometry.interrupts import interruptible, raise_if_stopped
from metaprobe.learners.scaling import Scaling

GAMMA = 0.25  # the kernel is exp(-GAMMA * distance²), in units of the RMS radius
RIDGES = (0.03, 0.1, 0.3, 1, 3)
TUNING_LIMIT = 2000  # the ridge is the one that predicts a sample of this many examples best
EXACT_LIMIT = 10_000  # with more examples, the kernel is approximated
RANK = 3000  # of that approximation
BATCH = 4096


def suspect_labels(
    X: Any, y: Any, groups: Any = None, *, ignore_labels: Any = None, random_state: Any = 0
) -> pd.DataFrame:
    """Rank the examples by how strongly the others speak against their label.

    Each example is predicted by kernel ridge regression on all the others [1], which gives every
    label a value of about 0 to 1. The score is the best other label's value less the given label's,
    plus a third of what is left for all the remaining labels. A suspect is worth reading, but may
    be a hard example that is rightly labelled.

    Parameters
    ----------
    X : array-like of shape (n, width)
        The vectors of one layer. A model that was fine-tuned on these labels has learned the wrong
        ones too, so use one that was not.
    y : array-like of shape (n,)
        The label of each example.
    groups : array-like of shape (n,), optional
        An example is then predicted without the rest of its group. Give them if near copies have
        opposite labels by design, as minimal pairs do, or if copies may repeat a wrong label.
    ignore_labels : list, optional
        Labels whose examples are left out, and get no score. Without it, −1 and −100 are refused.
    random_state : int, default=0
        Seeds the sample that chooses the ridge, and the low-rank kernel beyond 10,000 examples.

    Returns
    -------
    pandas.DataFrame
        A row for each example, in the order of `X`: its `label`, the `suggested` label and the
        `score`. That runs from about -1 to 1, and a label above 0.5 is worth a look. The suggestion
        is the best label, which may be the given one. The index is that of `y`, if it has one.

    References
    ----------
    - [1] Rifkin and Lippert. "Notes on Regularized Least Squares". MIT-CSAIL-TR-2007-025, 2007.

    Examples
    --------
    >>> from metaprobe import suspect_labels
    >>> X = [[0], [1], [2], [3], [4], [10], [11], [12], [13]]
    >>> found = suspect_labels(X, ["a", "a", "b", "a", "a", "b", "b", "b", "b"])
    >>> found[found.score > 0.5][["label", "suggested"]]
      label suggested
    2     b         a
    """
    classes, codes = encode_labels(y)
    (matrix, *others) = read_layers(X, len(codes)).values()
    if others:
        raise InputError("X has several layers or models. Give one of them, such as X[-1].")
    rows = labelled_rows(labels := classes[codes], ignore_labels)[0]
    if groups is not None:
        groups = group_numbers(groups, codes)[rows]
    vectors, (classes, codes) = finite_rows(matrix.vectors, rows, "X"), encode_labels(labels[rows])
    dataset = Targets.of_classes(classes[codes], LabelNames()).attach_to(
        without_texts([vectors]), groups
    )
    together = left_out_together(dataset, vectors)
    suggested, scores = score_labels(vectors, codes, together, seed_from(random_state))
    found = pd.DataFrame({"suggested": classes[suggested], "score": scores}, rows)
    if len(rows) < len(labels):
        found = found.astype({"suggested": object}).reindex(range(len(labels)))
    found.insert(0, "label", labels)
    return found.set_axis(y.index if isinstance(y, pd.Series) else pd.RangeIndex(len(found)))


def left_out_together(dataset: Dataset, vectors: np.ndarray) -> np.ndarray:
    """Each example's group, text and copies, which would otherwise vouch for its label."""
    dataset = dataset.with_inputs(vectors)
    return group_examples(dataset, [alike_vectors(dataset, vectors)]).groups


@interruptible
def score_labels(
    vectors: np.ndarray, codes: np.ndarray, groups: np.ndarray | None, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """The code of each example's suggested label, and its score."""
    require_scores_fit("The audit", len(codes), codes.max() + 1, arrays=4)
    rows = np.arange(len(codes))
    targets = np.zeros((len(codes), codes.max() + 1))
    targets[rows, codes] = 1
    points = Scaling.fit(vectors).apply(vectors)
    sample = np.random.default_rng(seed).permutation(rows)[:TUNING_LIMIT]
    part = points[sample], targets[sample], None if groups is None else groups[sample]
    ridge = min(RIDGES, key=lambda ridge: np.square(exact_errors(*part, ridge)).sum())
    if len(codes) <= EXACT_LIMIT:
        values = targets - exact_errors(points, targets, groups, ridge)
    else:
        values = targets - low_rank_errors(_features(points, seed), targets, groups, ridge)
    given, suggested = values[rows, codes], values.argmax(axis=1)
    values[rows, codes] = -np.inf
    rival = values.max(axis=1)
    # A label that nothing supports is suspect even where its rivals are divided.
    return suggested, rival - given + (1 - rival - given) / 3


def exact_errors(
    points: np.ndarray, targets: np.ndarray, groups: np.ndarray | None, ridge: float
) -> np.ndarray:
    """Each target less its prediction from outside its group."""
    kernel = rbf_kernel(points.astype(np.float64), gamma=GAMMA)
    kernel[np.diag_indices_from(kernel)] += ridge
    raise_if_stopped()
    inverse = inv(kernel.T, overwrite_a=True, assume_a="pos")
    weights = inverse @ targets
    errors = weights / inverse.diagonal()[:, None]
    for rows in _several(groups):
        errors[rows] = solve(inverse[np.ix_(rows, rows)], weights[rows], assume_a="pos")
    return errors


def _features(points: np.ndarray, seed: int) -> np.ndarray:
    """(examples, RANK), whose inner products approximate the kernel."""
    kernel = Nystroem(gamma=GAMMA, n_components=RANK, random_state=seed)
    kernel.fit(np.random.default_rng(seed).choice(points, RANK, replace=False).astype(np.float64))
    features = np.empty((len(points), RANK), np.float32)
    for batch in _batches("approximating the kernel", len(points)):
        features[batch] = kernel.transform(points[batch].astype(np.float64))
    return features


def low_rank_errors(
    features: np.ndarray, targets: np.ndarray, groups: np.ndarray | None, ridge: float
) -> np.ndarray:
    """As `exact_errors`, for ridge regression on `features`, which it overwrites."""
    products = ridge * np.eye(features.shape[1])
    for batch in _batches("fitting", len(features)):
        products += (part := features[batch].astype(np.float64)).T @ part
    factor = cholesky(products, lower=True)
    for batch in _batches("leaving out", len(features)):
        features[batch] = solve_triangular(factor, features[batch].T, lower=True).T
    # The fitted values are now features @ features.T @ targets.
    residuals = targets - features @ (features.T @ targets.astype(features.dtype))
    errors = residuals / (1 - np.einsum("ij,ij->i", features, features))[:, None]
    for rows in _several(groups):
        own, left = features[rows], residuals[rows]
        if len(rows) <= own.shape[1]:
            errors[rows] = solve(np.eye(len(rows)) - own @ own.T, left)
        else:  # the same by Woodbury's identity, with a smaller matrix
            errors[rows] = left + own @ solve(np.eye(own.shape[1]) - own.T @ own, own.T @ left)
    return errors


def _batches(description: str, n: int) -> Iterator[slice]:
    for batch in progress(description, list(gen_batches(n, BATCH))):
        raise_if_stopped()
        yield batch


def _several(groups: np.ndarray | None) -> list[np.ndarray]:
    """The rows of each group that has more than one."""
    members = {} if groups is None else pd.Series(groups).groupby(groups).indices
    return [rows for rows in members.values() if len(rows) > 1]
