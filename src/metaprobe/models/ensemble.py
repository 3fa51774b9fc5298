"""The ensemble of classifiers as a scikit-learn estimator."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from metaprobe.base import Arrays, Classifier, State, seed_from
from metaprobe.models.grid import Grid
from metaprobe.models.trained_ensemble import TrainedEnsemble, count_votes
from metaprobe.schema import parse


class ClassifierEnsemble(Classifier):
    """Many small networks, whose share of hard votes is the predicted label distribution.

    Parameters
    ----------
    grid : "paper" has 101 architectures with 10 seeds each. "reduced" has each of their 21 shapes
        once, with the activations in rotation.
    hidden : shapes in place of the grid's, such as `[(), (128,), (256, 128)]`; `()` is linear.
    activations : those to cross with every shape, from "sigmoid", "tanh", "relu", "leaky_relu"
        and "elu".
    seeds : members for each architecture, in place of the grid's.
    epochs, batch_size, learning_rate : for AdamW on the cross-entropy.
    device : a torch device. The default is CUDA if there is one.

    Attributes
    ----------
    classes_ : (labels,) sorted.
    architectures_ : the name of each member's architecture, such as "512-128-relu".
    """

    def __init__(
        self,
        *,
        grid: str = "reduced",
        hidden: Sequence[Sequence[int]] | None = None,
        activations: Sequence[str] | None = None,
        seeds: int | None = None,
        epochs: int = 50,
        batch_size: int = 128,
        learning_rate: float = 1e-3,
        device: str | None = None,
        random_state: Any = 0,
    ) -> None:
        self.grid = grid
        self.hidden = hidden
        self.activations = activations
        self.seeds = seeds
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.device = device
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        grid = parse(Grid, {name: getattr(self, name) for name in Grid.model_fields})
        vectors, codes = self._check_training(X, y)
        seed = seed_from(self.random_state)
        self._trained = TrainedEnsemble.train(
            grid.members(), vectors, codes, grid, seed=seed, device=self.device
        )
        return self

    @property
    def architectures_(self) -> list[str]:
        return [member.architecture for member in self._trained.members]

    def predict_proba(self, X: Any) -> np.ndarray:
        """(m, labels): the share of members that predict each label."""
        vectors = self._check_vectors(X)
        predictions = np.array(list(self._trained.predictions(vectors, self.device)))
        return count_votes(predictions, len(self.classes_))

    def predict(self, X: Any) -> np.ndarray:
        """The majority's label."""
        shares = self.predict_proba(X)
        return self.classes_[shares.argmax(axis=1)]

    def _state(self) -> State:
        return self._trained.state()

    def _restore(self, arrays: Arrays, facts: dict[str, Any]) -> None:
        self._trained = TrainedEnsemble.from_state(arrays, facts)
