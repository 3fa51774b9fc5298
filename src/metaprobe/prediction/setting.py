"""`load_setting`: a finished setting, ready to label new text."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from metaprobe.analyses.metaprobe import SOFT_GEOMETRY
from metaprobe.data.dataset import Dataset
from metaprobe.data.in_memory import read_texts
from metaprobe.data.spec import TaskSpec
from metaprobe.foundation import arguments
from metaprobe.foundation.errors import InputError
from metaprobe.foundation.places import READY
from metaprobe.learners.directprobe import DirectProbe
from metaprobe.learners.highlight import Highlighted
from metaprobe.learners.linear_probe import LinearProbe
from metaprobe.learners.metaprobe.estimator import MetaProbe
from metaprobe.learners.metaprobe.soft import SoftModel
from metaprobe.learners.metaprobe.soft_calibration import chances
from metaprobe.prediction.neighbours import Neighbours
from metaprobe.prediction.stored import StoredSetting

if TYPE_CHECKING:
    from metaprobe.prediction.model import StudyModel

# What each method's columns `p:<label>` hold.
MEANINGS = {
    "metaprobe": "predicted share of votes",
    "robust": "predicted share of votes",
    "ensemble": "share of votes",
    "linear": "calibrated probability",
    "nearest_hull": "1 for the nearest hull",
}
_TARGETS = {"sentence": "no `spans`", "span_pair": "a pair of `spans` for each text"}


class FittedSetting:
    """What `load_setting` returns. Its parts, and the model, are loaded when they are first used.

    Attributes
    ----------
    task : str
        The task's name in the study.
    model : str
        The model's name in the study.
    site : str
        The place in the model, such as "residual".
    layer : int
        The layer that the methods were fitted on.
    classes : list of str
        The task's labels, in sorted order.
    methods : list of str
        The methods that `predict` can use here. The first is its default.
    linear_probe : LinearProbe
        The fitted probe, if the study ran `controls`.
    direct_probe : DirectProbe
        The fitted clusters, if the study found them.
    metaprobe : MetaProbe
        The fitted estimator, with the weights behind the study's explanations.
    """

    def __init__(self, stored: StoredSetting, source: str | None, device: str | None) -> None:
        self._stored, self._source, self._device = stored, source, device
        self._spec = TaskSpec(**stored.stamps["examples"].parameters["task"])
        self.task, self.model, self.site, self.layer = stored.setting.columns.values()
        self.classes, self.methods = stored.dataset.classes, stored.methods

    def __repr__(self) -> str:
        return (
            f"FittedSetting({self._stored.setting}: {len(self.classes)} labels, "
            f"{self._stored.dataset.n_train} training examples, methods {self.methods})"
        )

    @cached_property
    def linear_probe(self) -> LinearProbe:
        self._stored.require("linear")
        self._stored.arrays(name := "linear_probe.safetensors", "linear_probe")  # checks its run
        probe = LinearProbe.load(self._stored.folder / name)
        probe.origin_ = self._stored.origin
        return probe

    @cached_property
    def direct_probe(self) -> DirectProbe:
        stored, train = self._stored, self._stored.dataset.train
        stored.require("nearest_hull")
        clusters = stored.arrays("clusters.safetensors", "clusters")
        probe = DirectProbe(solver=stored.stamps["clusters.safetensors"].parameters["solver"])
        return probe._from_clusters(
            stored.vectors[train],
            stored.dataset.codes[train],
            self.classes,
            clusters,
            stored.origin,
        )

    @cached_property
    def metaprobe(self) -> MetaProbe:
        stored = self._stored
        stored.require("metaprobe")
        if not stored.is_explained_by_soft_weights:
            return MetaProbe._from_parts(self.direct_probe, stored.explained_weights)
        texts = stored.dataset.quoted[stored.dataset.train]
        suspects = stored.suspects or frozenset()
        return MetaProbe._from_soft(self._soft, self.classes, texts, suspects, stored.origin)

    def embed(self, texts: Any, text_pairs: Any = None, *, spans: Any = None) -> np.ndarray:
        """The vectors of new texts, by the setting's model, layer, pooling and template."""
        if self.model == READY:
            raise InputError(f"The task {self.task} has ready vectors, and no model to embed with.")
        return self._embed(self._read(texts, text_pairs, spans))

    def predict(
        self,
        texts: Any,
        text_pairs: Any = None,
        *,
        spans: Any = None,
        method: str | None = None,
        neighbours: int = 3,
    ) -> pd.DataFrame:
        """Label new texts.

        Parameters
        ----------
        texts, text_pairs, spans
            As for `embed`. For a task of ready vectors, `texts` is an array of (examples, width).
        method : {"metaprobe", "linear", "nearest_hull", "robust", "ensemble"}, optional
            One of `methods`, and by default the first.
        neighbours : int, default=3
            How many of the nearest training examples to give.

        Returns
        -------
        pandas.DataFrame
            A row for each text, with the `predicted` label and the `chance_right` that it is, the
            method's distribution as `p:<label>`, which `p_meaning` describes, whether the text is
            `unfamiliar`, and the nearest training examples. docs/predict.md describes each column.
        """
        method = self._checked(method, neighbours)
        if self.model != READY:
            table = self._predict(self._read(texts, text_pairs, spans), method, neighbours)
        else:
            table = self._label(self._ready(texts), method, neighbours)
        is_pandas = isinstance(texts, pd.Series | pd.DataFrame)
        return table.set_axis(texts.index) if is_pandas else table

    def highlight(
        self, texts: Any, text_pairs: Any = None, *, label: str | None = None
    ) -> Highlighted:
        """Score every token of new texts with the linear probe. See `LinearProbe.highlight`."""
        return self._highlight(self._read(texts, text_pairs, None), label)

    def _highlight(self, dataset: Dataset, label: str | None = None) -> Highlighted:
        if self.model == READY or self._stored.dataset.unit == "span_pair":
            raise InputError(
                f"The probe of {self.task} does not read one vector of a text's tokens."
            )
        return self.linear_probe.highlight(self._model.tokens(dataset), label)

    def _checked(self, method: str | None, neighbours: int) -> str:
        if neighbours < 0:
            raise InputError(f"`neighbours` is {neighbours}. Give 0 or more.")
        self._stored.require(method := method or next(iter(self._stored.files)))
        return method

    def _read(self, texts: Any, text_pairs: Any, spans: Any) -> Dataset:
        names = {role: self._spec.column(role) for role in ("text", "text_pair")}
        return read_texts(texts, spans, text_pairs, self._stored.dataset.prompt, names)

    def _ready(self, given: Any) -> np.ndarray:
        vectors, width = arguments.read_numbers(given, "`texts`"), self._stored.vectors.shape[1]
        if vectors.ndim != 2 or vectors.shape[1] != width or not len(vectors):
            raise InputError(
                f"The task {self.task} has ready vectors, so give an array of (examples, {width}) "
                f"from layer {self.layer}, and not one of {vectors.shape}."
            )
        return arguments.finite_rows(vectors, np.arange(len(vectors)), "the vectors")

    def _embed(self, dataset: Dataset) -> np.ndarray:
        known = self._stored.dataset
        if len(dataset.word_spans[0]) != len(known.word_spans[0]):
            wanted = _TARGETS.get(known.unit, "one of `spans` for each text")
            raise InputError(f"An example of {self.task} is a {known.unit}, so give {wanted}.")
        if (dataset.text_pairs is None) != (known.text_pairs is None):
            wanted = "no" if known.text_pairs is None else "its second texts as"
            raise InputError(f"The task {self.task} needs {wanted} `text_pairs`.")
        return self._model.embed(dataset)

    def _predict(self, dataset: Dataset, method: str, neighbours: int) -> pd.DataFrame:
        described = ({} if dataset.ids is None else {"id": dataset.ids}) | {"text": dataset.shown}
        if dataset.word_spans[0]:
            described["target"] = dataset.target_texts
        labelled = self._label(self._embed(dataset), method, neighbours)
        return pd.concat([pd.DataFrame(described), labelled], axis=1)

    def _label(self, vectors: np.ndarray, method: str, neighbours: int) -> pd.DataFrame:
        known, suspects = self._stored.dataset, self._stored.suspects
        nearest = self._neighbours.of(np.asarray(vectors), neighbours)
        columns = self._answers(vectors, method)
        columns |= {"unfamiliar": nearest.unfamiliar, "familiarity": nearest.familiarity}
        for rank, rows in enumerate(nearest.rows.T, 1):
            columns[f"nearest_{rank}"] = known.shown[rows]
            if known.texts is not None and known.word_spans[0]:
                columns[f"nearest_{rank}_target"] = known.target_texts[rows]
            columns[f"nearest_{rank}_label"] = known.columns["labels"][rows]
            columns[f"nearest_{rank}_origin"] = known.origins[rows]
            if known.ids is not None:
                columns[f"nearest_{rank}_id"] = known.ids[rows]
            if suspects is not None:
                columns[f"nearest_{rank}_suspect"] = np.isin(rows, list(suspects))
        if method == "metaprobe" and self._stored.is_explained_by_soft_weights:
            columns["reason"] = self.metaprobe.explain(vectors).reason
        return pd.DataFrame(columns | {"method": method})

    def _answers(self, vectors: np.ndarray, method: str) -> dict[str, Any]:
        target, names = self._stored.dataset.target, np.array(self.classes, object)
        if target == "continuous":
            numbers = self.linear_probe.predict(vectors).reshape(len(vectors), -1)
            return dict(zip("predicted:" + names, numbers.T, strict=True))
        shares = getattr(self, f"_{method}_shares")(vectors)
        distribution = dict(zip("p:" + names, shares.T, strict=True))
        distribution["p_meaning"] = MEANINGS[method]
        if target == "multilabel":
            return {"predicted": [names[row > 0.5].tolist() for row in shares]} | distribution
        codes = shares.argmax(axis=1)
        predicted = {"predicted": np.take(self.classes, codes)}
        if (calibrated := shares if method == "linear" else self._chances(vectors)) is not None:
            predicted["chance_right"] = calibrated[np.arange(len(codes)), codes]
        return predicted | distribution

    def _chances(self, vectors: np.ndarray) -> np.ndarray | None:
        """Each label's calibrated probability: by the soft geometry, or else the linear probe."""
        if calibration := self._stored.soft_calibration:
            return chances(self._soft, calibration, np.asarray(vectors))
        return self._linear_shares(vectors) if "linear" in self.methods else None

    def _metaprobe_shares(self, vectors: np.ndarray) -> np.ndarray:
        return self.metaprobe.predict_proba(vectors)

    def _robust_shares(self, vectors: np.ndarray) -> np.ndarray:
        weights = self._stored.weights("robust")
        return MetaProbe._from_parts(self.direct_probe, weights).predict_proba(vectors)

    def _linear_shares(self, vectors: np.ndarray) -> np.ndarray:
        return self.linear_probe.predict_proba(vectors)

    def _nearest_hull_shares(self, vectors: np.ndarray) -> np.ndarray:
        return (self.direct_probe.predict(vectors)[:, None] == self.classes).astype(float)

    def _ensemble_shares(self, vectors: np.ndarray) -> np.ndarray:
        from metaprobe.learners.trained_ensemble import TrainedEnsemble, count_votes

        stored = self._stored
        predictions: list[np.ndarray] = []
        for name in stored.files["ensemble"]:
            arrays = stored.arrays(name, "members")
            ensemble = TrainedEnsemble.from_state(arrays, stored.stamps[name].info)
            predictions += ensemble.predictions(np.asarray(vectors), self._device)
        return count_votes(np.array(predictions), len(self.classes))

    @cached_property
    def _soft(self) -> SoftModel:
        arrays = self._stored.arrays(SOFT_GEOMETRY, "soft_geometry")
        return SoftModel.from_state(arrays, self._stored.stamps[SOFT_GEOMETRY].info)

    @cached_property
    def _model(self) -> "StudyModel":
        from metaprobe.prediction.model import StudyModel

        return StudyModel(self._stored, self._source, self._device)

    @cached_property
    def _neighbours(self) -> Neighbours:
        dataset, vectors = self._stored.dataset, self._stored.vectors
        return Neighbours(vectors[dataset.train], dataset.group_ids(vectors)[dataset.train])
