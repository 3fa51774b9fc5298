"""What `probe_layers` returns."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from metaprobe.analyses.controls import PRIOR, PROBE
from metaprobe.analyses.controls.inputs import Inputs
from metaprobe.analyses.controls.targets import target_of
from metaprobe.foundation.errors import InputError
from metaprobe.foundation.layer_arguments import choose_places
from metaprobe.foundation.places import PLACE_COLUMNS, Place
from metaprobe.foundation.vectors import origin_of
from metaprobe.geometry.cloud import Cloud
from metaprobe.geometry.directions import Direction, Directions, Kind, NoDirection, along_column
from metaprobe.learners.linear_probe import LinearProbe
from metaprobe.learners.linear_weights import LinearWeights
from metaprobe.learners.probes import STORED_PROBE, probes_named
from metaprobe.report.findings import Finding
from metaprobe.report.notebook import NotebookResult
from metaprobe.report.places import is_at, place_of, without_obvious_places
from metaprobe.report.wording import layer_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False)
class ProbedLayers(NotebookResult):
    """What `probe_layers` found. docs/probes.md explains it.

    It refers to `X` without copying it, and reads it again to find a direction.

    Attributes
    ----------
    verdicts : pandas.DataFrame
        A row for each model and test set, with the `layer` that validation chose, and the `verdict`
        there: "yes", "unclear" or "inverted".
    table : pandas.DataFrame
        A row for each model, site, layer, head, method and test set. Accuracies are in percent.
    scores : pandas.DataFrame
        Each test example's log odds or predicted numbers, by model, layer and method.
    differences : pandas.DataFrame
        Paired differences between models at a layer, between their best layers, and from each
        model's best layer. The intervals are corrected for the number of comparisons.
    train_rows : ndarray of int
        The rows of `X` that the probes learned from. The others were held out as "test".
    findings : tuple of str
        What the tables say, in sentences.
    notes : tuple of str
        What was unusual about the data.
    """

    table: pd.DataFrame
    differences: pd.DataFrame
    verdicts: pd.DataFrame
    scores: pd.DataFrame
    train_rows: np.ndarray
    _found: tuple[Finding, ...]
    notes: tuple[str, ...]
    _inputs: Inputs
    _probes: dict[Place, LinearWeights | None]
    _seed: int

    def probe(
        self, layer: int | None = None, *, head: int | None = None, model: str | None = None
    ) -> LinearProbe:
        """The linear probe that was trained on a layer, by default the best one by validation."""
        place, dataset = self._chosen(model, layer, head), self._inputs.dataset
        if (weights := self._probes[place]) is None:
            raise InputError('No linear probe was trained. Put "linear" among the `probes`.')
        probe = LinearProbe(target=dataset.target, random_state=self._seed)
        # The dataset sorts its labels as text. A probe has them in the order of y's columns.
        given = [text for text in self._inputs.labels if text in dataset.classes]
        weights = weights.reordered(np.array(list(map(dataset.classes.index, given))))
        names = [self._inputs.labels[text] for text in given]
        return probe._trained_as(weights, names, self._inputs.parts[0].layers[place].origin)

    def direction(
        self,
        label: Hashable = None,
        other: Hashable = None,
        layer: int | None = None,
        kind: Kind = "logistic",
        *,
        head: int | None = None,
        model: str | None = None,
    ) -> Direction:
        """The direction from `label` to `other` in the training examples, in X's own coordinates.

        `kind` is "logistic" for the linear probe's weights, "mean" for the difference of the means,
        or "max_margin" for the widest separating plane. `layer` is by default the best one, by the
        validation of the linear probe. For a continuous or multilabel target, give only the `label`
        or column, and it is the direction in which the probe's score of that rises.
        """
        column = next((text for text, given in self._inputs.labels.items() if given == label), None)
        return self._direction(self._chosen(model, layer, head, column), label, other, kind)

    def cosines(
        self,
        label: Hashable = None,
        other: Hashable = None,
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
        return pd.DataFrame(cosines, _index(rows), _index(columns))

    def plot(self, *, model: str | None = None) -> "Figure":
        """Draw the probes and controls by layer, with 95% bands, for one model or else for all.

        The result is a matplotlib figure, which `savefig` writes as SVG or PDF.
        """
        from metaprobe.analyses.controls.figures import by_layer
        from metaprobe.foundation.style import styled

        table = self.table
        if model is not None:
            choose_places(list(self._probes), model, None)
        with styled():
            shown = table if model is None else table[table.model == model]
            return by_layer(shown, self.differences)

    def plot_predictions(
        self,
        layer: int | None = None,
        *,
        head: int | None = None,
        model: str | None = None,
        test: str | None = None,
    ) -> "Figure":
        """Draw a continuous target's predictions against its true values, on one test set."""
        from metaprobe.analyses.controls.figures import predictions
        from metaprobe.foundation.style import styled

        tests, place = list(self._inputs.dataset.test_sets), self._chosen(model, layer, head)
        if self._inputs.dataset.target != "continuous" or (test := test or tests[0]) not in tests:
            raise InputError(f'This needs target="continuous", and a `test` among {tests}.')
        scores, method = self.scores, self.verdicts.method[is_at(self.verdicts, place.all_layers)]
        rows = is_at(scores, place) & (scores.test == test) & (scores.method == method.iloc[-1])
        with styled():
            return predictions(scores[rows], layer_of(place))

    @property
    def _classes(self) -> list[Hashable]:
        return [self._inputs.labels[text] for text in self._inputs.dataset.classes]

    def _chosen(
        self, model: str | None, layer: int | None, head: int | None, column: str | None = None
    ) -> Place:
        """By default, the best place for this column of the target, or else for all of it."""
        (place, *others) = choose_places(list(self._probes), model, layer, head)
        if others and (layer, head) != (None, None):
            raise InputError("These vectors are those of heads, so give both `layer` and `head`.")
        if not others:
            return place
        best = self.table[self.table.best_layer & (self.table.role == PROBE)]
        is_column = self._inputs.dataset.target != "classes" and column is not None
        best = best[best.label == column] if is_column else target_of(best).overall(best)
        best = best[is_at(best, place.all_layers)]
        stored = [probe.method for probe in probes_named([STORED_PROBE])]
        return place_of((best[best.method.isin(stored)] if self._probes[place] else best).iloc[0])

    def _direction(self, place: Place, label: Hashable, other: Hashable, kind: Kind) -> Direction:
        dataset, classes, probe = self._inputs.dataset, self._classes, self._probes[place]
        given, origin, _ = self._inputs.parts[0].layers[place]
        if origin_of(given) != origin and "layer" in origin:
            raise InputError("X has been changed since it was probed. Call `probe_layers` again.")
        vectors = np.asarray(given)[self.train_rows]
        if dataset.target == "classes":
            cloud = Cloud.from_vectors(vectors, dataset.codes[dataset.train])
            return Directions(cloud, classes, probe and probe.logits, origin).between(
                label, other, kind
            )
        label = classes[0] if label is None and len(classes) == 1 else label
        if label not in classes or other is not None or kind != "logistic" or probe is None:
            raise InputError(f"Give one of {classes[:20]}, with no other label and no `kind`.")
        values = dataset.values[dataset.train, column := classes.index(label)]
        found = along_column(vectors, values, probe.logits[column], label, dataset.target)
        return replace(found, origin=origin)

    def _every_direction(
        self, label: Hashable, other: Hashable, kind: Kind
    ) -> dict[Place, np.ndarray]:
        found = {}
        for place in self._probes:
            try:
                found[place] = self._direction(place, label, other, kind).vector
            except NoDirection:
                found[place] = np.empty(0)
        return found

    def _overview(self) -> pd.DataFrame:
        """The verdict's measure on the unseen examples, with a column for each method."""
        target = target_of(self.table)
        rows = without_obvious_places(target.overall(self.table[self.table.role != PRIOR]))
        index, measure = list(rows.filter(["test", *PLACE_COLUMNS])), target.deciding.name
        index = [name for name in index if name == "layer" or rows[name].nunique() > 1]
        wide = rows.pivot_table(f"unseen_{measure}", index, "method", sort=False)
        return wide.reset_index().rename_axis(columns=None)

    def _paragraphs(self) -> list[str]:
        measure = target_of(self.table).deciding
        heading = f"{measure.title} on the unseen test examples, where chance is {measure.chance}:"
        return [*super()._paragraphs(), heading]


def _index(places: Iterable[Place]) -> pd.MultiIndex:
    """By model and layer and, where there are heads, by head."""
    table = pd.DataFrame([place.columns() for place in places]).drop(columns="site")
    return pd.MultiIndex.from_frame(table.dropna(axis=1, how="all"))
