"""The linear probe: logistic regression, with its penalty chosen by cross-validation."""

import warnings
from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

STRENGTHS = np.logspace(-5, 3, 17)  # scikit-learn's C, for standardised vectors
TEMPERATURES = np.logspace(-7, 3, 41, base=2)
NOISE = 10  # in a summed loss: about what five confident errors cost

Split = tuple[np.ndarray, np.ndarray]  # the rows to learn from, and the rows held out
Loss = Callable[[np.ndarray, np.ndarray], float]


class LinearProbe:
    """Logistic regression on some rows of standardised `vectors`, whichever labels they have."""

    def __init__(
        self, vectors: np.ndarray, codes: np.ndarray, rows: np.ndarray, n_classes: int
    ) -> None:
        self.vectors, self.codes, self.rows, self.n_classes = vectors, codes, rows, n_classes
        self.seen = np.unique(codes[rows])
        # L-BFGS is several times slower on a model's vectors, whose dimensions are correlated.
        self.model = LogisticRegression(solver="newton-cg", warm_start=True)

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


def calibrated_brier_score(log_probabilities: np.ndarray, codes: np.ndarray) -> float:
    """The squared error of the probabilities, at the temperature that suits them best.

    This follows accuracy, with far less noise. The temperature changes no prediction. Without it, a
    strong penalty would be rejected for making the probe less confident, even if more accurate.
    """
    truth = np.eye(log_probabilities.shape[1])[codes]
    return min(((softmax(log_probabilities / t, axis=1) - truth) ** 2).sum() for t in TEMPERATURES)


def choose_strength(
    vectors: np.ndarray, codes: np.ndarray, splits: Sequence[Split], n_classes: int, loss: Loss
) -> float:
    """The C with the least loss on the held-out rows, searched from the smallest up."""
    probes = [(LinearProbe(vectors, codes, train, n_classes), held) for train, held in splits]
    gold = np.concatenate([codes[held] for _, held in splits])
    losses: list[float] = []
    with warnings.catch_warnings():  # only the final fit needs to converge
        warnings.simplefilter("ignore", ConvergenceWarning)
        for strength in STRENGTHS:
            predicted = [probe.fit(strength).log_probabilities(held) for probe, held in probes]
            losses.append(loss(np.concatenate(predicted), gold))
            # Past the minimum the fits are slowest. A few errors more or less may be only noise.
            if losses[-1] > 1.02 * min(losses) + NOISE:
                break
    return float(STRENGTHS[np.argmin(losses)])
