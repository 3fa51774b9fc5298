"""The linear probe: logistic regression, with its penalty chosen by cross-validation."""

import warnings
from collections.abc import Callable, Sequence

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

STRENGTHS = np.logspace(-5, 3, 17)  # scikit-learn's C, for standardised vectors
MAX_ITERATIONS = 2000
TOLERANCE = 1e-5  # the default stops before a rare label's intercept has settled

Split = tuple[np.ndarray, np.ndarray]  # the rows to learn from, and the rows held out
Loss = Callable[[np.ndarray, np.ndarray], float]


class LinearProbe:
    """Logistic regression on some rows of standardised `vectors`, whichever labels they have."""

    def __init__(
        self, vectors: np.ndarray, codes: np.ndarray, rows: np.ndarray, n_classes: int
    ) -> None:
        self.vectors, self.codes, self.rows, self.n_classes = vectors, codes, rows, n_classes
        self.seen = np.unique(codes[rows])
        self.model = LogisticRegression(tol=TOLERANCE, max_iter=MAX_ITERATIONS, warm_start=True)

    def fit(self, strength: float) -> "LinearProbe":
        if len(self.seen) > 1:
            with warnings.catch_warnings():  # many labels with few examples are no mistake here
                warnings.filterwarnings("ignore", "The number of unique classes")
                self.model.set_params(C=strength)
                self.model.fit(self.vectors[self.rows], self.codes[self.rows])
        return self

    def log_probabilities(self, rows: np.ndarray | slice) -> np.ndarray:
        """(rows, classes), as if each label had one more example (Laplace's rule).

        That gives a label that training lacks a finite cost, and changes no prediction.
        """
        vectors = self.vectors[rows]
        shares = np.zeros((len(vectors), self.n_classes))
        shares[:, self.seen] = self.model.predict_proba(vectors) if len(self.seen) > 1 else 1
        return np.log((len(self.rows) * shares + 1) / (len(self.rows) + self.n_classes))


def cross_entropy(log_probabilities: np.ndarray, codes: np.ndarray) -> float:
    return -log_probabilities[np.arange(len(codes)), codes].sum()


def brier_score(log_probabilities: np.ndarray, codes: np.ndarray) -> float:
    """The squared error of the probabilities.

    It follows accuracy more closely than the cross-entropy does, which a few confident errors rule,
    and it is far less noisy than accuracy itself.
    """
    errors = np.exp(log_probabilities)
    errors[np.arange(len(codes)), codes] -= 1
    return (errors**2).sum()


def choose_strength(
    vectors: np.ndarray, codes: np.ndarray, splits: Sequence[Split], n_classes: int, loss: Loss
) -> float:
    """The C with the least loss on the held-out rows, searched from the smallest up."""
    probes = [(LinearProbe(vectors, codes, train, n_classes), held) for train, held in splits]
    losses: list[float] = []
    with warnings.catch_warnings():  # only the final fit needs to converge
        warnings.simplefilter("ignore", ConvergenceWarning)
        for strength in STRENGTHS:
            losses.append(
                sum(
                    loss(p.fit(strength).log_probabilities(held), codes[held]) for p, held in probes
                )
            )
            if losses[-1] > 1.02 * min(losses):  # past the minimum, where fits are slowest
                break
    return float(STRENGTHS[np.argmin(losses)])
