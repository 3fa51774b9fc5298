"""The ensemble of classifiers as a scikit-learn estimator."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from metaprobe.foundation.estimator import Arrays, Classifier, State, all_or_nothing, seed_from
from metaprobe.foundation.schema import parse
from metaprobe.learners.grid import Grid
from metaprobe.learners.trained_ensemble import TrainedEnsemble, count_votes


class ClassifierEnsemble(Classifier):
    """Train many small networks, and predict the share of them that votes for each label.

    The members differ in their hidden layers, activations and random seeds. Their votes show where
    classifiers trained on the same vectors agree and where they do not. This is the predicted label
    distribution of [1], which `MetaProbe` learns to imitate. Each member is trained with AdamW on
    the cross-entropy, and the vectors are not standardised first.

    Parameters
    ----------
    grid : {"reduced", "paper"}, default="reduced"
        The set of members to train. "paper" has 101 architectures with 10 seeds each. "reduced" has
        each of their 21 shapes of hidden layers once, and takes the activations in turn.
    hidden : sequence of sequences of int, default=None
        The shapes to use in place of the grid's, each given by the widths of its hidden layers. For
        example, `[(), (128,), (256, 128)]` is a linear model and networks of one and two hidden
        layers.
    activations : sequence of str, default=None
        The activations to combine with every shape, in place of the grid's. The choices are
        "sigmoid", "tanh", "relu", "leaky_relu" and "elu".
    seeds : int, default=None
        The number of members of each architecture. The default is 10 for the "paper" grid, and 1
        for the "reduced" one.
    epochs : int or "converged", default=50
        The number of passes that each member makes over the training set. With "converged", each
        trains until its own loss on the training set has stopped falling.
    batch_size : int, default=128
        The number of examples in each training step.
    learning_rate : float, default=0.001
        The learning rate of AdamW.
    precision : {"auto", "float32", "bfloat16"}, default="auto"
        The number format of the wide matrix products in training. "auto" is TF32 on a GPU, and
        otherwise float32. "bfloat16" is faster, and moves the votes by less than another seed
        does; a CPU that lacks it uses float32. The weights are always float32.
    device : str, default=None
        The torch device to work on, such as "cpu" or "cuda:0". The default is CUDA if it is
        available, and otherwise the CPU.
    random_state : int, RandomState instance or None, default=0
        The seed for the members' initial weights and their shuffling of the examples.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The distinct labels, in sorted order.
    n_features_in_ : int
        The width of the training vectors.
    architectures_ : list of str
        The name of each member's architecture, such as "512-128-relu" or "linear".

    References
    ----------
    - [1] Yichu Zhou and Vivek Srikumar. "METAPROBE: A Representation- and Task-Agnostic Probe".
       Proceedings of the 6th BlackboxNLP Workshop: Analyzing and Interpreting Neural Networks for
       NLP, 2023. doi:10.18653/v1/2023.blackboxnlp-1.18

    Examples
    --------
    Four members learn that "a" is negative and "b" is positive, and they all agree.

    >>> from metaprobe import ClassifierEnsemble
    >>> ensemble = ClassifierEnsemble(
    ...     hidden=[(), (8,)], activations=["relu"], seeds=2, learning_rate=0.1, device="cpu"
    ... ).fit([[-2], [-1], [1], [2]], ["a", "a", "b", "b"])
    >>> ensemble.architectures_
    ['linear', 'linear', '8-relu', '8-relu']
    >>> ensemble.predict_proba([[-1.5], [1.5]]).tolist()
    [[1.0, 0.0], [0.0, 1.0]]
    >>> ensemble.predict([[-1.5], [1.5]]).tolist()
    ['a', 'b']
    >>> ensemble.score([[-1.5], [1.5]], ["a", "a"])
    0.5
    """

    def __init__(
        self,
        *,
        grid: str = "reduced",
        hidden: Sequence[Sequence[int]] | None = None,
        activations: Sequence[str] | None = None,
        seeds: int | None = None,
        epochs: int | str = 50,
        batch_size: int = 128,
        learning_rate: float = 1e-3,
        precision: str = "auto",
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
        self.precision = precision
        self.device = device
        self.random_state = random_state

    @all_or_nothing
    def fit(self, X: Any, y: Any) -> Self:
        """Train every member on the same labelled vectors.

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
        self : ClassifierEnsemble
            The fitted estimator.
        """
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
        """Compute the share of the members that votes for each label.

        Each member has one vote, for its likeliest label. The members' own probabilities are not
        averaged.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
            The vectors to classify, one in each row.

        Returns
        -------
        shares : ndarray of shape (n_queries, n_classes)
            The shares of the votes, in the order of `classes_`. Each row sums to 1.
        """
        vectors = self._check_vectors(X)
        predictions = np.array(list(self._trained.predictions(vectors, self.device)))
        return count_votes(predictions, len(self.classes_))

    def _state(self) -> State:
        return self._trained.state()

    def _restore(self, arrays: Arrays, facts: dict[str, Any]) -> None:
        self._trained = TrainedEnsemble.from_state(arrays, facts)
