"""The linear probe: logistic regression, with its penalty chosen by cross-validation."""

import warnings
from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

STRENGTHS = np.logspace(-5, 3, 17)  # values of scikit-learn's C (larger means less penalty)
TEMPERATURES = np.logspace(-7, 3, 41, base=2)
NOISE = 10  # a rise in the summed loss that may be chance: about five confident errors

Split = tuple[np.ndarray, np.ndarray]  # the rows to learn from, and the rows held out
Loss = Callable[[np.ndarray, np.ndarray], float]


class LinearProbe:
    """Logistic regression, trained on the given `rows` of standardised `vectors`.

    Those rows may lack some of the `n_classes` labels, or even have only one.
    """

    def __init__(
        self, vectors: np.ndarray, codes: np.ndarray, rows: np.ndarray, n_classes: int
    ) -> None:
        self.vectors, self.codes, self.rows, self.n_classes = vectors, codes, rows, n_classes
        self.seen = np.unique(codes[rows])
        # L-BFGS is several times slower on a model's vectors, whose dimensions are correlated.
        self.model = LogisticRegression(solver="newton-cg", warm_start=True)

    def fit(self, strength: float) -> "LinearProbe":
        if len(self.seen) > 1:
            with warnings.catch_warnings():  # scikit-learn warns if most labels are rare
                warnings.filterwarnings("ignore", "The number of unique classes")
                # A weak penalty has a tiny gradient. At a fixed tolerance, the solver would stop at
                # the first weights that separate the labels, which can be 20 points worse.
                tolerance = 1e-4 / max(1, strength * len(self.rows) / 500)
                self.model.set_params(C=strength, tol=tolerance)
                self.model.fit(self.vectors[self.rows], self.codes[self.rows])
        return self

    def log_probabilities(self, rows: np.ndarray | slice) -> np.ndarray:
        """(rows, classes): log-probabilities, smoothed as if each label had one more example.

        This is Laplace's rule. It gives a finite loss to a label that the training rows lack, and
        it changes no prediction.
        """
        vectors = self.vectors[rows]
        shares = np.zeros((len(vectors), self.n_classes))
        shares[:, self.seen] = self.model.predict_proba(vectors) if len(self.seen) > 1 else 1
        return np.log((len(self.rows) * shares + 1) / (len(self.rows) + self.n_classes))

    def logits(self, scaler: StandardScaler) -> np.ndarray:
        """(classes, width + 1): each label's weights and bias, on the vectors before `scaler`."""
        found = np.zeros((self.n_classes, self.vectors.shape[1] + 1))
        if len(self.seen) > 1:
            weights = self.model.coef_ / scaler.scale_
            biases = self.model.intercept_ - weights @ scaler.mean_
            # With two labels, there is one row: the second's logit less the first's.
            found[self.seen[-len(weights) :]] = np.column_stack([weights, biases])
        return found


def cross_entropy(log_probabilities: np.ndarray, codes: np.ndarray) -> float:
    return -log_probabilities[np.arange(len(codes)), codes].sum()


def calibrated_brier_score(log_probabilities: np.ndarray, codes: np.ndarray) -> float:
    """The summed squared error of the probabilities, at the temperature that minimises it.

    This score tracks accuracy, but is far less noisy. The temperature changes no prediction.
    Without it, a strong penalty would be rejected for making the probe less confident, even when it
    also made the probe more accurate.
    """
    truth = np.eye(log_probabilities.shape[1])[codes]
    return min(((softmax(log_probabilities / t, axis=1) - truth) ** 2).sum() for t in TEMPERATURES)


def choose_strength(
    vectors: np.ndarray, codes: np.ndarray, splits: Sequence[Split], n_classes: int, loss: Loss
) -> float:
    """The C with the least loss on the held-out rows.

    The search goes from the smallest C upwards. The fits beyond the best C are the slowest, so it
    stops once the loss has risen above its minimum by more than noise could explain.
    """
    probes = [(LinearProbe(vectors, codes, train, n_classes), held) for train, held in splits]
    gold = np.concatenate([codes[held] for _, held in splits])
    losses: list[float] = []
    with warnings.catch_warnings():  # only the final fit needs to converge
        warnings.simplefilter("ignore", ConvergenceWarning)
        for strength in STRENGTHS:
            predicted = [probe.fit(strength).log_probabilities(held) for probe, held in probes]
            losses.append(loss(np.concatenate(predicted), gold))
            if losses[-1] > 1.02 * min(losses) + NOISE:
                break
    return float(STRENGTHS[np.argmin(losses)])
