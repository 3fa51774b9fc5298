"""What the estimators share: input checks, labels of any hashable type, saving and loading."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Self, TypeVar, cast

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from metaprobe.foundation import artefacts
from metaprobe.foundation.arguments import encode_labels, from_column, label_array, read_numbers
from metaprobe.foundation.arrays import from_torch
from metaprobe.foundation.artefacts import Arrays, PathLike, Stamp
from metaprobe.foundation.errors import InputError
from metaprobe.foundation.origins import Origin, of_one_place, require_same_origin
from metaprobe.foundation.placeholders import placeholders_among
from metaprobe.foundation.vectors import Vectors, origin_of

State = tuple[Arrays, dict[str, Any]]  # a fitted estimator's arrays, and its other facts as JSON

Fit = TypeVar("Fit", bound=Callable)


def all_or_nothing(fit: Fit) -> Fit:
    """A `fit` that is refused or interrupted leaves the estimator as it was."""

    @wraps(fit)
    def guarded(self: Any, *arguments: Any, **options: Any) -> Any:
        before = dict(vars(self))
        try:
            return fit(self, *arguments, **options)
        except BaseException:
            self.__dict__ = before
            raise

    return cast(Fit, guarded)


class Classifier(ClassifierMixin, BaseEstimator):
    """The base of the public estimators. A subclass supplies `_state` and `_restore`."""

    classes_: np.ndarray
    n_features_in_: int
    origin_: Origin

    def predict(self, X: Any) -> np.ndarray:
        """Predict the label with the largest share of the votes, or the first of any that tie.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
            The vectors to classify, one in each row.

        Returns
        -------
        labels : ndarray of shape (n_queries,)
            The predicted label of each vector, taken from `classes_`.
        """
        shares = self.predict_proba(X)
        return self.classes_[shares.argmax(axis=1)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Measure the accuracy of `predict` on labelled vectors.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
            The vectors to classify, one in each row.
        y : array-like of shape (n_queries,)
            The true label of each vector. A label that training never saw counts as an error.
        sample_weight : array-like of shape (n_queries,), default=None
            The weight of each vector in the average. By default, all count equally.

        Returns
        -------
        accuracy : float
            The weighted share of the vectors whose label was predicted correctly.
        """
        pairs = zip(self.predict(X).tolist(), label_array(y).tolist(), strict=True)
        return float(np.average([ours == gold for ours, gold in pairs], weights=sample_weight))

    def save(self, path: PathLike) -> None:
        """Write the fitted estimator to one safetensors file, which `load` reads.

        The file of a `DirectProbe` or a `MetaProbe` contains the training vectors.

        Parameters
        ----------
        path : str or path-like
            The file to write. If it exists already, it is replaced.

        Raises
        ------
        InputError
            If a label or a parameter cannot be stored. Labels must be strings, numbers, None or
            tuples of those, and a `MetaProbe`'s `ensemble` must be None or a `ClassifierEnsemble`.

        Examples
        --------
        >>> from pathlib import Path
        >>> from tempfile import TemporaryDirectory
        >>> from metaprobe import DirectProbe
        >>> probe = DirectProbe().fit([[0], [1], [3], [4]], ["a", "a", "b", "b"])
        >>> with TemporaryDirectory() as folder:
        ...     probe.save(Path(folder, "probe.safetensors"))
        ...     loaded = DirectProbe.load(Path(folder, "probe.safetensors"))
        >>> loaded.predict([[0.5], [5]]).tolist()
        ['a', 'b']
        """
        check_is_fitted(self)
        arrays, facts = self._state()
        facts |= {
            "classes": [_to_json(label) for label in self.classes_.tolist()],
            "classes_dtype": self.classes_.dtype.str,
            "n_features": self.n_features_in_,
            "origin": self.origin_,
            "feature_names": list(getattr(self, "feature_names_in_", [])),
        }
        parameters = {name: _to_json(value) for name, value in self.get_params(deep=False).items()}
        artefacts.save_arrays(path, arrays, Stamp(type(self).__name__, parameters, info=facts))

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read an estimator that `save` wrote.

        The file holds no pickle, so loading it cannot run code.

        Parameters
        ----------
        path : str or path-like
            The file to read. It must have been saved by an estimator of this class.

        Returns
        -------
        estimator : instance of this class
            The fitted estimator, with the parameters and labels that it was saved with.
        """
        arrays, stamp = artefacts.load_arrays(path, cls.__name__)
        with artefacts.reading(path):
            loaded = cls._with_parameters(stamp.parameters)
            labels = [cls._from_json(label) for label in stamp.info["classes"]]
            loaded.classes_ = np.fromiter(labels, stamp.info["classes_dtype"])
            loaded.n_features_in_ = stamp.info["n_features"]
            loaded.origin_ = stamp.info.get("origin", {})
            if stamp.info["feature_names"]:
                loaded.feature_names_in_ = np.array(stamp.info["feature_names"], dtype=object)
            loaded._restore(arrays, stamp.info)
        return loaded

    @classmethod
    def _parameter_classes(cls) -> list[type["Classifier"]]:
        """A saved file may name only these. If it could name any class, it could run any code."""
        return []

    @classmethod
    def _with_parameters(cls, stored: dict[str, Any]) -> Self:
        return cls(**{name: cls._from_json(value) for name, value in stored.items()})

    @classmethod
    def _from_json(cls, value: Any) -> Any:
        if isinstance(value, list):
            return [cls._from_json(item) for item in value]
        if not isinstance(value, dict):
            return value
        if "tuple" in value:
            return tuple(cls._from_json(value["tuple"]))
        for kind in cls._parameter_classes():
            if kind.__name__ == value["estimator"]:
                return kind._with_parameters(value["parameters"])
        raise ValueError(f"it names {value['estimator']!r}, which is not one of our estimators")

    def _state(self) -> State:
        raise NotImplementedError

    def _restore(self, arrays: Arrays, facts: dict[str, Any]) -> None:
        raise NotImplementedError

    def _check_training(self, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
        """Check the data and set `classes_`. Return the vectors, and each label's index in it."""
        if y is None:
            raise InputError("`fit` requires y to be passed, but the target y is None")
        vectors, labels = self._check_vectors(X, reset=True), label_array(y)
        if len(vectors) != len(labels):
            raise InputError(
                f"X has {len(vectors)} rows and y has {len(labels)} labels: inconsistent numbers "
                "of samples. Give one label for each row."
            )
        self.classes_, codes = encode_labels(labels)
        is_numeric = any(isinstance(label, int | float) for label in self.classes_.tolist())
        if is_numeric and (found := placeholders_among(self.classes_.tolist())):
            raise InputError(
                f"y has the label {' and '.join(found)}, which usually marks an example that has "
                "no label. Leave out those rows. If it is a class like the others, give the labels "
                "as text, by y.astype(str)."
            )
        return vectors, codes

    def _check_vectors(self, X: Any, reset: bool = False) -> np.ndarray:
        """A plain array. With `reset`, its origin is recorded; otherwise it must be training's."""
        if not reset:
            check_is_fitted(self)
        X = from_torch(from_column(X))
        is_flat = isinstance(X, list | tuple) or getattr(X, "ndim", None) == 1
        if isinstance(X, str) or (is_flat and isinstance(next(iter(X), None), str)):
            raise InputError("X holds texts. Give their vectors, which `embed` makes.")
        if isinstance(X, Vectors) and X.ndim > 2:
            raise InputError(
                f"X has the shape {X.shape}, with an axis of layers or heads. Give one of them, "
                "such as X[0]."
            )
        if isinstance(X, list | tuple) and X and isinstance(X[0], Vectors):
            X = read_numbers(X, "X")
        if reset:
            self.origin_ = of_one_place(origin_of(X))
        elif origin := origin_of(X):  # a wrong origin explains a wrong width better
            self._require_origin(origin)
        vectors = validate_data(self, X, reset=reset, dtype=[np.float64, np.float32])
        if not (reset or origin):
            self._require_origin({})
        return np.asarray(vectors)

    def _require_origin(self, origin: Origin) -> None:
        require_same_origin(self.origin_, origin, subject=f"this {type(self).__name__}")


def seed_from(random_state: Any) -> int:
    """An integer seed from scikit-learn's `random_state`."""
    if isinstance(random_state, int | np.integer):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31))


def _to_json(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, list | tuple):
        items = [_to_json(item) for item in value]
        return {"tuple": items} if isinstance(value, tuple) else items
    if isinstance(value, Classifier) and type(value).__module__.startswith("metaprobe."):
        parameters = {name: _to_json(item) for name, item in value.get_params(deep=False).items()}
        return {"estimator": type(value).__name__, "parameters": parameters}
    if hasattr(value, "__fspath__"):
        return str(value)
    if value is None or isinstance(value, str | int | float):
        return value
    raise InputError(f"{value!r} cannot be saved. Use strings, numbers or tuples of them.")
