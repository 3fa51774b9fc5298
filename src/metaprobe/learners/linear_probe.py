"""`LinearProbe`: the linear probe as an estimator that can be saved, thresholded and applied."""

import warnings
from collections.abc import Hashable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self, get_args

import numpy as np
import pandas as pd
from scipy.special import expit, softmax
from sklearn.metrics import r2_score
from sklearn.utils import RegressorTags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from metaprobe.data.dataset import Dataset
from metaprobe.data.example import Target
from metaprobe.data.labelling import LabelNames, Targets, without_texts
from metaprobe.data.preparation import prepare
from metaprobe.data.review import wild_values
from metaprobe.data.tokens import TokenVectors
from metaprobe.data.value_arguments import read_values
from metaprobe.foundation import arguments, artefacts
from metaprobe.foundation.artefacts import Arrays, PathLike
from metaprobe.foundation.errors import InputError, require
from metaprobe.foundation.estimator import Classifier, State, all_or_nothing, seed_from
from metaprobe.foundation.origins import Origin, of_one_place, require_same_origin, without
from metaprobe.foundation.vectors import origin_of
from metaprobe.learners.highlight import Highlighted
from metaprobe.learners.linear import apply_logits
from metaprobe.learners.linear_weights import LinearWeights
from metaprobe.learners.probe_training import ProbeTraining
from metaprobe.learners.probes.linear import train_linear
from metaprobe.learners.token_pooling import brier_score, fit_maximum, pooled
from metaprobe.statistics.metrics import log_odds
from metaprobe.statistics.thresholds import Threshold

if TYPE_CHECKING:
    from metaprobe.learners.watching import Watched

STUDY_KIND = "linear_probe"  # the kind of the file that a study stores
_OF_POOLED_VECTORS = ("pooling", "pooled_by", "spans", "subword_pooling")  # fields of an origin
_SAME_VECTORS = (
    "`probe.embed(texts)` makes them as in training. To go on unchecked, give np.asarray(X)."
)


def _has_labels(probe: "LinearProbe") -> bool:
    return probe.target != "continuous"


class LinearProbe(Classifier):
    """The linear probe that `probe_layers` and a study train, as a scikit-learn estimator.

    For classes, it is logistic regression on standardised vectors, with its penalty and calibration
    from cross-validation. For several labels, it is one such probe for each. For numbers, it is
    ridge regression, with the penalty that predicts left-out groups best.

    Parameters
    ----------
    target : {"classes", "continuous", "multilabel"}, default="classes"
        What `y` holds: a label, one number or a row of them, or a list of labels.
    random_state : int, default=0
        Seeds the folds.

    Attributes
    ----------
    classes_ : ndarray
        The labels in sorted order, or the names of a continuous target's columns.
    coef_, intercept_ : ndarray
        The weights on the vectors as given, and the biases. Two classes have one row, as in
        scikit-learn. Otherwise there is a row for each of `classes_`.
    origin_ : dict
        The model, site, layer, pooling and template that made the vectors. They are known in a
        study, and for an array from `embed`. Otherwise it is empty. The probe refuses vectors that
        were made in another way, and warns of any that do not say how they were made.
    pooling_ : {"mean", "max", None}
        How the tokens' scores become a text's, if the probe was fitted on every token's vector.

    References
    ----------
    docs/monitors.md shows its uses, and docs/probes.md defines its training.

    Examples
    --------
    >>> import numpy as np
    >>> from metaprobe import LinearProbe
    >>> y = np.arange(400) % 2
    >>> X = np.random.default_rng(0).normal(size=(400, 5)) + 2 * y[:, None]
    >>> probe = LinearProbe().fit(X, y)
    >>> probe.predict([[0] * 5, [2] * 5]).tolist()
    [0, 1]
    >>> threshold = probe.threshold(fpr=0.05)
    >>> (probe.decision_function([[0] * 5, [2] * 5]) > threshold).tolist()
    [False, True]
    """

    pooling_: str | None

    def __init__(self, *, target: str = "classes", random_state: Any = 0) -> None:
        self.target = target
        self.random_state = random_state

    @all_or_nothing
    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Choose the penalty, and then fit to all the examples.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features), or TokenVectors
            A vector for each example. Given every token's vector and classes, it trains a probe for
            the mean of the tokens' scores and one for their maximum, and keeps the one that
            cross-validation finds better.
        y : array-like
            The labels or numbers. For "multilabel", give lists of labels or a matrix of 0 and 1.
        groups : array-like of shape (n_samples,), optional
            Examples that stay in one fold. Copies and near copies do in any case.

        Returns
        -------
        self : LinearProbe
            The fitted estimator.
        """
        require("LinearProbe", "target", str(self.target), get_args(Target))
        self.pooling_, self._is_flat, tokens = None, False, None
        if isinstance(X, TokenVectors):
            self.pooling_, given = "mean", X._at(None, None)
            tokens, bounds = np.asarray(given), X.bounds
            X = pooled(tokens, bounds, "mean")
        vectors, dataset, names = self._examples(X, y, groups)
        training = self._training(dataset, vectors)
        for note in wild_values(dataset, [f"y[{row}]" for row in range(len(dataset))]):
            warnings.warn(f"{note.detail}.", stacklevel=3)
        _, held_out, _, weights = train_linear(training, vectors)
        assert weights and held_out is not None
        if tokens is not None:
            self.origin_ = of_one_place(origin_of(given))
        if tokens is not None and self.target == "classes":
            fit, gold = fit_maximum(training, tokens, bounds), training.codes[training.held_out]
            if brier_score(fit.held_out, gold) < brier_score(held_out[0], gold):
                weights = LinearWeights.of_classes(fit, training.codes, training.groups)
                self.pooling_ = "max"
        self._weights = weights.reordered(np.array(list(map(dataset.classes.index, names))))
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Each example's label, its numbers, or for "multilabel" a row of 0 and 1.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features), or TokenVectors
            As for `fit`.
        """
        scores = self._scores(X)
        if self.target == "continuous":
            return scores[:, 0] if self._is_flat else scores
        return (
            self.classes_[scores.argmax(axis=1)] if self.target == "classes" else 1 * (scores > 0)
        )

    @available_if(_has_labels)
    def predict_proba(self, X: Any) -> np.ndarray:
        """The calibrated probability of each of `classes_`."""
        scores = self._scores(X)
        return softmax(scores, axis=1) if self.target == "classes" else expit(scores)

    @available_if(_has_labels)
    def decision_function(self, X: Any, label: Hashable = None) -> np.ndarray:
        """The log odds of `label`.

        Without one, they are those of the second of two classes, or else of each of `classes_`.
        """
        scores = self._log_odds(self._scores(X))
        return scores if label is None and not self._is_binary else scores[:, self._code(label)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy; R² for numbers; or the share of examples whose labels are all right.

        The columns of a data frame are matched to training's by name.
        """
        if self.target == "classes":
            return super().score(X, y, sample_weight)
        values, known = read_values(y, self.target), self.classes_.tolist()
        if self.target == "continuous":
            truth = values.in_order_of(known)
            return float(r2_score(truth, self._scores(X), sample_weight=sample_weight))
        if not values.is_named:
            values = values._replace(matrix=values.in_order_of(known), names=known)
        pairs = zip(self._scores(X) > 0, values.matrix > 0, strict=True)
        given = np.fromiter(values.names, object)
        right = [set(self.classes_[ours]) == set(given[gold]) for ours, gold in pairs]
        return float(np.average(right, weights=sample_weight))

    def threshold(self, fpr: float = 0.01, label: Hashable = None) -> Threshold:
        """The value of `decision_function` that this share of new negatives should exceed.

        It comes from the training examples' scores when each was left out. It holds only for
        negatives like those, so measure it on others with the `tests` of `probe_layers`.

        Parameters
        ----------
        fpr : float, default=0.01
            The false-positive rate. It needs 1 / fpr - 1 independent negatives.
        label : optional
            The positive label, as for `decision_function`.

        Returns
        -------
        threshold : Threshold
            A float, whose `fpr_low` and `fpr_high` are the 95% interval of its rate.
        """
        check_is_fitted(self)
        code = self._code(label) if self._weights.left_out.size else 0
        return self._weights.threshold(code, fpr)

    def highlight(self, tokens: TokenVectors, label: Hashable = None) -> Highlighted:
        """Score every token. A probe that learned from pooled vectors has not seen single ones.

        Parameters
        ----------
        tokens : TokenVectors
            From `embed` with `pooling="none"`, at the probe's layer.
        label : optional
            The label or column to score. By default it is the second of two classes, and otherwise
            the one that each text's tokens score highest, or the first column of numbers.
        """
        check_is_fitted(self)
        if not isinstance(tokens, TokenVectors):
            raise InputError('`highlight` needs every token. Give `embed` pooling="none".')
        scores, lengths = self._token_scores(tokens), np.diff(tokens.bounds)
        scores = self._log_odds(scores)
        if label is None and not self._is_binary and _has_labels(self):
            codes = pooled(scores, tokens.bounds, self.pooling_ or "mean").argmax(axis=1)
        else:
            is_first = label is None and not _has_labels(self)
            codes = np.full(len(tokens), 0 if is_first else self._code(label))
        codes = np.repeat(codes, lengths)
        table = pd.DataFrame(
            {
                "text": np.repeat(np.arange(len(tokens)), lengths),
                "position": np.arange(len(codes)) - np.repeat(tokens.bounds[:-1], lengths),
                "token": [token for own in tokens.tokens for token in own],
                "label": self.classes_[codes],
                "score": scores[np.arange(len(codes)), codes],
            }
        )
        return Highlighted(table, tokens.pieces, 0 if _has_labels(self) else table.score.median())

    def watch(
        self, model: Any, tokenizer: Any, label: Hashable = None
    ) -> "AbstractContextManager[Watched]":
        """Within a `with` block, score each reply of `model.generate` as it is written.

        The states come from the passes that `generate` makes anyway. They are pooled as the probe's
        own vectors were, so a reply's score is that of the finished conversation.

        Parameters
        ----------
        model, tokenizer : a loaded decoder, and its tokenizer
            The model that the probe was fitted on.
        label : optional
            The label or column to score. It is needed unless there are two classes or one column.

        Returns
        -------
        context manager
            It gives `as` an object with `scores`, one for each sequence, and a `table` with the
            score so far at each token.
        """
        from metaprobe.learners.watching import Scoring, watching

        check_is_fitted(self)
        code, logits = self._code(label), partial(apply_logits, self._weights.logits)
        scoring = Scoring(self.origin_, logits, lambda z: self._log_odds(z)[:, code], self.pooling_)
        return watching(scoring, model, tokenizer, self.n_features_in_)

    def embed(self, texts: Any, **options: Any) -> Any:
        """The vectors of new texts, made as those of training were.

        Parameters
        ----------
        texts
            As for the function `embed`.
        **options
            Its other arguments, which take the place of those in `origin_`. Give `model` if that
            has moved, or was loaded by you.
        """
        from metaprobe.encoders.repeating import embed_like

        check_is_fitted(self)
        return embed_like(self.origin_, texts, options)

    @property
    def coef_(self) -> np.ndarray:
        return self._rows[:, :-1]

    @property
    def intercept_(self) -> np.ndarray:
        return self._rows[:, -1]

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a probe that `save` wrote, or a study's `linear_probe.safetensors`.

        The file holds no pickle, so loading it cannot run code.
        """
        if artefacts.arrays_stamp(path).kind != STUDY_KIND:
            return super().load(path)
        arrays, stamp = artefacts.load_arrays(path, STUDY_KIND)
        if not arrays:
            raise InputError(
                f"{path} holds no probe. A study stores one only if `controls.probes` has linear, "
                "and none for heads, whose probes `probe_layers` gives."
            )
        info, weights = stamp.info, LinearWeights.from_arrays(arrays)
        probe = cls(target=info.get("target", "classes"), random_state=stamp.parameters["seed"])
        return probe._trained_as(weights, info["classes"], info.get("origin", {}))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = self.target != "classes"
        if self.target == "continuous":
            tags.estimator_type = "regressor"
            tags.classifier_tags, tags.regressor_tags = None, RegressorTags()
        return tags

    def _trained_as(self, weights: LinearWeights, names: Sequence, origin: Origin) -> Self:
        """Become the probe that an analysis has trained, whose rows have these `names`."""
        self.classes_, order = arguments.label_array(list(names)), np.arange(len(names))
        if self.target == "classes":
            self.classes_, codes = arguments.encode_labels(list(names))
            order = np.argsort(codes)
        self._weights, self.origin_, self.pooling_ = weights.reordered(order), origin, None
        self.n_features_in_, self._is_flat = weights.logits.shape[1] - 1, len(names) == 1
        return self

    def _examples(self, X: Any, y: Any, groups: Any) -> tuple[np.ndarray, Dataset, list[str]]:
        """The vectors; the examples as a study has them; and their name for each of `classes_`."""
        names = LabelNames()
        if self.target == "classes":
            vectors, codes = self._check_training(X, y)
            targets = Targets.of_classes(self.classes_[codes], names)
        else:
            vectors, values = self._check_vectors(X, True), read_values(y, self.target)
            if len(values.matrix) != len(vectors):
                raise InputError(
                    f"X has {len(vectors)} rows and y has {len(values.matrix)}: inconsistent "
                    "numbers of samples. Give one for each row."
                )
            is_kept = values.matrix.any(axis=0) | (self.target == "continuous")
            if not is_kept.all():
                absent = values.names[is_kept.argmin()]
                raise InputError(f"No example has the label {absent!r}. Remove its column from y.")
            self.classes_, self._is_flat = arguments.label_array(values.names), values.is_flat
            targets = Targets.of_values(values, self.target, names)
        dataset = targets.attach_to(without_texts([vectors]), groups)
        return vectors, dataset, names.texts_of(self.classes_.tolist())

    def _training(self, dataset: Dataset, vectors: np.ndarray) -> ProbeTraining:
        if not (examples := prepare(dataset, [vectors])).groups.any():
            raise InputError(
                f"The {len(dataset)} sample(s) form one group, where copies count as one. Give "
                "several, so that some can be held out."
            )
        training = ProbeTraining.of(examples, 1, seed_from(self.random_state), None)
        return replace(training, thresholds=True)

    @property
    def _is_binary(self) -> bool:
        return self.target == "classes" and len(self.classes_) == 2

    @property
    def _rows(self) -> np.ndarray:
        return np.diff(self._weights.logits, axis=0) if self._is_binary else self._weights.logits

    def _code(self, label: Hashable) -> int:
        known = self.classes_.tolist()
        if label is None and (self._is_binary or len(known) == 1):
            return len(known) - 1
        if label not in known:
            raise InputError(f"`label` is {label!r}. Give one of {known[:20]}.")
        return known.index(label)

    def _log_odds(self, scores: np.ndarray) -> np.ndarray:
        if self._is_binary:
            return np.diff(scores) * [-1, 1]
        return log_odds(scores) if self.target == "classes" else scores

    def _require_origin(self, origin: Origin) -> None:
        """Any probe can score single tokens, however its own vectors were pooled."""
        if origin.get("pooling") == "none":
            origin = without(origin, _OF_POOLED_VECTORS)
        require_same_origin(self.origin_, origin, subject="this probe", remedy=_SAME_VECTORS)

    def _token_scores(self, tokens: TokenVectors) -> np.ndarray:
        vectors = tokens._at(self.origin_.get("layer"), self.origin_.get("head"))
        return apply_logits(self._weights.logits, self._check_vectors(vectors))

    def _scores(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        if self.pooling_ and isinstance(X, TokenVectors):
            return pooled(self._token_scores(X), X.bounds, self.pooling_)
        if isinstance(X, TokenVectors):
            raise InputError(
                "This probe learned from one vector for each text. Give it `probe.embed(texts)`, "
                "or give the tokens to `highlight`."
            )
        if self.pooling_:
            raise InputError('This probe pools its tokens\' scores. Give `embed` pooling="none".')
        return apply_logits(self._weights.logits, self._check_vectors(X))

    def _state(self) -> State:
        return self._weights.arrays, {"pooling": self.pooling_, "is_flat": self._is_flat}

    def _restore(self, arrays: Arrays, facts: dict[str, Any]) -> None:
        self._weights = LinearWeights.from_arrays(arrays)
        self._is_flat, self.pooling_ = facts["is_flat"], facts["pooling"]
