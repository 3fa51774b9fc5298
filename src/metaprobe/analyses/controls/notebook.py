"""`probe_layers`, on arrays."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from metaprobe.analyses.controls import Options
from metaprobe.analyses.controls.inputs import Inputs, read_inputs
from metaprobe.analyses.controls.leads import PROBES
from metaprobe.analyses.controls.measures import Controls
from metaprobe.analyses.controls.sentences import describe
from metaprobe.analyses.controls.summary import summarise
from metaprobe.analyses.result import Result, as_sentences
from metaprobe.arguments import Layer, choose_layer, encode_labels, group_numbers
from metaprobe.base import seed_from
from metaprobe.errors import InputError, require
from metaprobe.geometry.cloud import Cloud
from metaprobe.geometry.directions import Direction, Directions, Kind, NoDirection
from metaprobe.progress import progress
from metaprobe.schema import parse

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False)
class ProbedLayers(Result):
    """What `probe_layers` found. docs/probes.md describes every column.

    It refers to `X` without copying it, and reads it again to find a direction.

    Attributes
    ----------
    table : a row for each model, layer, method and test set. Accuracy is in percent.
    differences : paired differences in accuracy between models at a layer, between their best
        layers, and from each model's best layer. Intervals are corrected for the number compared.
    train_rows : the rows of `X` that the probes learned from. The others were held out as "test".
    findings : what the tables say, in sentences.
    notes : what was unusual about the data.
    """

    table: pd.DataFrame
    differences: pd.DataFrame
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
        validation accuracy of the first probe.
        """
        (one, *others) = choose_layer(list(self._logits), model, layer)
        if others:
            best = self.table[self.table.best_layer & (self.table.model == one.model)]
            best = best[best.method.isin(PROBES)].sort_values("method")
            one = one._replace(layer=int(best.layer.iloc[0]))
        train = self._inputs.parts["train"]
        cloud = Cloud.from_vectors(train.layers[one][train.rows], train.dataset.codes)
        classes = [self._inputs.labels[text] for text in train.dataset.classes]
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
        index, header = (
            pd.MultiIndex.from_tuples(own, names=Layer._fields) for own in (rows, columns)
        )
        return pd.DataFrame(cosines, index, header)

    def plot(self, *, model: str | None = None) -> "Figure":
        """Draw the probes and controls by layer, with 95% bands, for one model or else for all.

        The result is a matplotlib figure, which `savefig` writes as SVG or PDF.
        """
        from metaprobe.analyses.controls.figures import by_layer
        from metaprobe.report.style import styled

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
        """The accuracies, with a column for each method."""
        index = ["test", "model", "layer"]
        wide = self.table.pivot_table("accuracy", index, "method", sort=False).round(1)
        return wide.reset_index().rename_axis(columns=None)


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
    probes: Sequence[str] = PROBES,
    seeds: int = 3,
    selectivity: bool = True,
    description_length: bool = True,
    random_state: Any = 0,
    device: str | None = None,
) -> ProbedLayers:
    """Train probes on each layer and model, beside the controls that say what their scores mean.

    This is a study's `controls` analysis, on arrays. The probes are a logistic regression and a
    small MLP. The controls are the majority label, the words alone, the untrained model,
    selectivity [1]_ and description length [2]_. Penalties and best layers are chosen by
    cross-validation on the training examples, and never by a test set.

    Parameters
    ----------
    X : array of shape (n, width) or (layers, n, width), or a dict of either by model name
        The vectors, as NumPy arrays, data frames or torch tensors. Models may differ in width.
    y : array-like of shape (n,)
        The label of each example.
    groups : array-like of shape (n,), optional
        Examples that stay on one side of every split, and that intervals treat as one. By default,
        those are the examples with the same text, or else with the same vectors.
    texts : iterable of str, optional
        The text of each example, for the lexical baseline and selectivity.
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
    probes : sequence of {"linear", "mlp"}, default=both
        The probes to train.
    seeds : int, default=3
        The number of MLPs whose accuracy is averaged.
    selectivity, description_length : bool, default=True
        Whether to measure these. Each trains further probes.
    random_state : int, default=0
        Seeds the splits, the MLPs and the resamples.
    device : str, optional
        The torch device of the MLPs. By default, a GPU if there is one.

    Returns
    -------
    ProbedLayers
        A frozen result with the data frames `table` and `differences`, the sentences `findings` and
        `notes`, and the methods `direction`, `cosines` and `plot`.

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
    >>> probed.table.query("best_layer")[["layer", "method", "accuracy"]].values.tolist()
    [[1, 'linear', 100.0]]
    >>> int(probed.direction(0, 1, layer=1, kind="mean").vector.argmax())
    0
    """
    seed, seeds = seed_from(random_state), parse(Options, {"seeds": seeds}).seeds
    if not (probes := [probes] if isinstance(probes, str) else list(probes)):
        raise InputError(f"`probes` is empty. Give one or both of {PROBES}.")
    for probe in probes:
        require("probes", "probe", probe, PROBES)
    _, codes = encode_labels(y)
    if groups is not None:
        group_numbers(groups, codes)  # refuses groups that cannot be split
    main = {"X": X, "y": y, "groups": groups, "texts": texts, "spans": spans}
    inputs = read_inputs(main | {"untrained": untrained}, tests, layers, test_fraction, seed)
    chosen = tuple(probe for probe in PROBES if probe in probes)
    controls = Controls(inputs.dataset, seeds, seed, device, chosen, groups is not None)
    train = inputs.parts["train"]
    measured = {
        one: controls.measure(
            inputs.vectors(one),
            inputs.vectors(one, untrained=True) if train.untrained else None,
            selectivity=selectivity,
            description_length=description_length,
        )
        for one in progress("layers", train.layers)
    }
    rows = {one: pd.DataFrame(found.rows) for one, found in measured.items()}
    table, differences = summarise(rows, seed)
    table.insert(3, "test", table.pop("test"))
    findings = as_sentences(describe(table, differences))
    own = dict.fromkeys(f"{note.detail}." for found in measured.values() for note in found.notes)
    logits = {one: found.logits for one, found in measured.items()}
    notes = (*inputs.notes(), *own)
    return ProbedLayers(table, differences, train.rows, findings, notes, inputs, logits)
