"""`probe_layers`, on arrays."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from metaprobe.analyses.controls import PRIOR, PROBE, Options
from metaprobe.analyses.controls.inputs import Inputs, read_inputs
from metaprobe.analyses.controls.measures import Controls, Measured
from metaprobe.analyses.controls.sentences import describe
from metaprobe.analyses.controls.summary import summarise
from metaprobe.foundation.arguments import choose_layer, encode_labels, group_numbers
from metaprobe.foundation.errors import InputError, require
from metaprobe.foundation.estimator import seed_from
from metaprobe.foundation.progress import progress
from metaprobe.foundation.schema import parse
from metaprobe.foundation.settings import Layer
from metaprobe.geometry.cloud import Cloud
from metaprobe.geometry.directions import Direction, Directions, Kind, NoDirection
from metaprobe.learners.probe_training import PROBES
from metaprobe.report.notebook import Result, as_sentences

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False)
class ProbedLayers(Result):
    """What `probe_layers` found. docs/probes.md describes every column.

    It refers to `X` without copying it, and reads it again to find a direction.

    Attributes
    ----------
    verdicts : a row for each model and test set, with the `layer` that validation chose, and the
        `verdict` there: "yes", "unclear" or "inverted".
    table : a row for each model, layer, method and test set. Accuracies are in percent.
    scores : each test example's log odds of each label, by model, layer and method.
    differences : paired differences between models at a layer, between their best layers, and
        from each model's best layer. Intervals are corrected for the number compared.
    train_rows : the rows of `X` that the probes learned from. The others were held out as "test".
    findings : what the tables say, in sentences.
    notes : what was unusual about the data.
    """

    table: pd.DataFrame
    differences: pd.DataFrame
    verdicts: pd.DataFrame
    scores: pd.DataFrame
    train_rows: np.ndarray
    findings: tuple[str, ...]
    notes: tuple[str, ...]
    _inputs: Inputs
    _logits: dict[Layer, np.ndarray | None]

    def direction(
        self,
        label: Hashable,
        other: Hashable,
        layer: int | None = None,
        kind: Kind = "logistic",
        *,
        model: str | None = None,
    ) -> Direction:
        """The direction from `label` to `other` in the training examples, in X's own coordinates.

        `kind` is "logistic" for the linear probe's weights, "mean" for the difference of the means,
        or "max_margin" for the widest separating plane. `layer` is by default the best one, by the
        validation of the first probe.
        """
        (one, *others) = choose_layer(list(self._logits), model, layer)
        if others:
            best = self.table[self.table.best_layer & (self.table.model == one.model)]
            best = best[best.role == PROBE].sort_values("method")
            one = one._replace(layer=int(best.layer.iloc[0]))
        dataset, vectors = self._inputs.dataset, self._inputs.parts[0].layers[one]
        cloud = Cloud.from_vectors(vectors[self.train_rows], dataset.codes[dataset.train])
        classes = [self._inputs.labels[text] for text in dataset.classes]
        return Directions(cloud, classes, self._logits[one]).between(label, other, kind)

    def cosines(
        self,
        label: Hashable,
        other: Hashable,
        kind: Kind = "logistic",
        *,
        against: "ProbedLayers | None" = None,
    ) -> pd.DataFrame:
        """The cosines between the layers' directions, with rows and columns by model and layer.

        With `against`, the columns are that result's, such as one for another dataset. A cosine is
        NaN where a layer has no such direction, or the widths differ.
        """
        rows = self._every_direction(label, other, kind)
        columns = against._every_direction(label, other, kind) if against else rows
        cosines = [
            [a @ b if len(a) == len(b) > 0 else np.nan for b in columns.values()]
            for a in rows.values()
        ]
        index = pd.MultiIndex.from_tuples(rows, names=Layer._fields)
        header = pd.MultiIndex.from_tuples(columns, names=Layer._fields)
        return pd.DataFrame(cosines, index, header)

    def plot(self, *, model: str | None = None) -> "Figure":
        """Draw the probes and controls by layer, with 95% bands, for one model or else for all.

        The result is a matplotlib figure, which `savefig` writes as SVG or PDF.
        """
        from metaprobe.analyses.controls.figures import by_layer
        from metaprobe.foundation.style import styled

        if model is not None:
            choose_layer(list(self._logits), model, None)
        with styled():
            return by_layer(self.table if model is None else self.table[self.table.model == model])

    def _every_direction(
        self, label: Hashable, other: Hashable, kind: Kind
    ) -> dict[Layer, np.ndarray]:
        found = {}
        for one in self._logits:
            try:
                found[one] = self.direction(label, other, one.layer, kind, model=one.model).vector
            except NoDirection:
                found[one] = np.empty(0)
        return found

    def _overview(self) -> pd.DataFrame:
        """The AUROC on the unseen examples, with a column for each method."""
        index = ["test", "model", "layer"]
        rows = self.table[self.table.role != PRIOR]
        wide = rows.pivot_table("unseen_auroc", index, "method", sort=False)
        return wide.reset_index().rename_axis(columns=None)

    def _paragraphs(self) -> list[str]:
        return [*super()._paragraphs(), "AUROC on the unseen test examples, where chance is 0.5:"]


def probe_layers(
    X: Any,
    y: Any,
    groups: Any = None,
    *,
    texts: Any = None,
    spans: Any = None,
    tests: Mapping[str, Any] | None = None,
    untrained: Any = None,
    layers: Sequence[int] | None = None,
    test_fraction: float | None = None,
    ignore_labels: Any = None,
    probes: Sequence[str] = tuple(PROBES),
    seeds: int = 3,
    selectivity: bool = True,
    description_length: bool = True,
    fpr: float = 0.01,
    positive: Hashable = None,
    random_state: Any = 0,
    device: str | None = None,
) -> ProbedLayers:
    """Train probes on each layer and model, beside the controls that say what their scores mean.

    This is a study's `controls` analysis, on arrays. The probes are a logistic regression and a
    small MLP. The controls are chance, the words, the characters, the length, the untrained model,
    selectivity [1]_ and description length [2]_. Penalties and best layers are chosen by
    cross-validation on the training examples, and never by a test set. Each verdict is by AUROC, on
    the test examples that have no group, text or near copy in training.

    Parameters
    ----------
    X : array of shape (n, width) or (layers, n, width), or a dict of either by model name
        The vectors, as NumPy arrays, data frames or torch tensors. Models may differ in width.
    y : array-like of shape (n,)
        The label of each example.
    groups : array-like of shape (n,), optional
        Examples that stay on one side of every split, and that intervals treat as one. Examples
        with equal or nearly equal texts or vectors are joined to them.
    texts : iterable of str, optional
        The text of each example, for the controls that use no model, and for selectivity.
    spans : iterable, optional
        The targets within the texts, as they were given to `embed`.
    tests : dict, optional
        Further test sets by name, which the same fitted probes score. Each is `(X, y)`, or a dict
        with those two keys and any of "groups", "texts", "spans" and "untrained". One that is named
        "test" takes the place of the held-out examples, and one that is named "validation" chooses
        the best layers, in place of cross-validation.
    untrained : like `X`, optional
        The vectors of the same models with random weights, to probe as a control.
    layers : sequence of int, optional
        The numbers of the layers in `X`. By default they count from 0.
    test_fraction : float, default=0.2
        The share of the examples that is held out as "test". With `tests`, it may be 0.
    ignore_labels : list, optional
        Labels whose examples are left out, such as -1. By default, -1 or -100 beside labels that
        count from 0 is refused. An empty list makes it a class.
    probes : sequence of {"linear", "mlp"}, default=both
        The probes to train.
    seeds : int, default=3
        The number of MLPs whose accuracies and scores are averaged.
    selectivity, description_length : bool, default=True
        Whether to measure these. Each trains further probes.
    fpr : float, default=0.01
        The false-positive rate of `recall_at_fpr`, which a task of two labels gets.
    positive : optional
        The label whose recall that is. By default, it is the last in sorted order.
    random_state : int, default=0
        Seeds the splits and the MLPs.
    device : str, optional
        The torch device of the MLPs. By default, a GPU if there is one.

    Returns
    -------
    ProbedLayers
        A frozen result with the data frames `verdicts`, `table`, `differences` and `scores`, the
        sentences `findings` and `notes`, and the methods `direction`, `cosines` and `plot`.

    References
    ----------
    .. [1] Hewitt and Liang. "Designing and Interpreting Probes with Control Tasks". EMNLP 2019.
    .. [2] Voita and Titov. "Information-Theoretic Probing with Minimum Description Length". EMNLP
       2020.

    Examples
    --------
    Here, the first dimension of layer 1 holds the label.

    >>> import numpy as np
    >>> from metaprobe import probe_layers
    >>> y = np.arange(200) % 2
    >>> X = np.random.default_rng(0).normal(size=(2, 200, 5))
    >>> X[1, :, 0] += 10 * y
    >>> probed = probe_layers(X, y, probes=["linear"], description_length=False)
    >>> probed.verdicts[["layer", "verdict", "auroc"]].values.tolist()
    [[1, 'yes', 1.0]]
    >>> int(probed.direction(0, 1, layer=1, kind="mean").vector.argmax())
    0
    """
    seed, options = seed_from(random_state), parse(Options, {"seeds": seeds, "fpr": fpr})
    if not (probes := [probes] if isinstance(probes, str) else list(probes)):
        raise InputError(f"`probes` is empty. Give one or both of {tuple(PROBES)}.")
    for probe in probes:
        require("probes", "probe", probe, PROBES)
    classes, codes = encode_labels(y)
    if groups is not None:
        group_numbers(groups, codes)  # refuses groups that cannot be split
    if positive is not None and positive not in classes.tolist():
        raise InputError(f"`positive` is {positive!r}. Give one of {classes[:20].tolist()}.")
    main = {"X": X, "y": y, "groups": groups, "texts": texts, "spans": spans}
    main["untrained"] = untrained
    inputs = read_inputs(main, tests, layers, test_fraction, ignore_labels, seed)
    chosen = tuple(probe for probe in PROBES if probe in probes)
    examples = inputs.dataset, inputs.groups, inputs.overlap
    controls = Controls(*examples, options.seeds, seed, device, chosen)
    measured = {
        one: controls.measure(
            inputs.vectors(one),
            inputs.vectors(one, untrained=True) if untrained is not None else None,
            selectivity=selectivity,
            description_length=description_length,
        )
        for one in progress("layers", inputs.parts[0].layers)
    }
    texts_of = {label: text for text, label in inputs.labels.items()}
    trained = [label for label in classes.tolist() if texts_of[label] in inputs.dataset.classes]
    positive = trained[-1] if positive is None else positive
    summary = summarise(measured, options.fpr, [texts_of[positive]])
    notes = dict.fromkeys(f"{note.detail}." for found in measured.values() for note in found.notes)
    return ProbedLayers(
        *summary,
        _all_scores(measured, inputs),
        inputs.rows[inputs.dataset.train],
        as_sentences(describe(summary)),
        (*inputs.notes(), *notes),
        inputs,
        {one: found.logits for one, found in measured.items()},
    )


def _all_scores(measured: dict[Layer, Measured], inputs: Inputs) -> pd.DataFrame:
    """With the rows and the labels as they were given."""
    parts = {tuple(one): found.scores for one, found in measured.items()}
    scores = pd.concat(parts, names=Layer._fields).reset_index(list(Layer._fields))
    labels = {name: scores[name].map(inputs.labels.get) for name in ("label", "predicted")}
    return scores.assign(row=inputs.rows[scores.row], **labels).reset_index(drop=True)
