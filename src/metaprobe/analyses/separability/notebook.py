"""`separability`, on arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from metaprobe.analyses.separability import Options
from metaprobe.analyses.separability.measures import Measures, measure
from metaprobe.analyses.separability.sampling import Samples, draw_samples
from metaprobe.analyses.separability.sentences import describe
from metaprobe.analyses.separability.summary import summarise
from metaprobe.data.dataset import Dataset
from metaprobe.data.grouping import alike_vectors, group_examples
from metaprobe.foundation import arguments, layer_arguments
from metaprobe.foundation.errors import InputError, require
from metaprobe.foundation.estimator import seed_from
from metaprobe.foundation.layer_arguments import choose_places, in_order
from metaprobe.foundation.places import PLACE_COLUMNS, Place
from metaprobe.foundation.progress import progress
from metaprobe.foundation.schema import parse
from metaprobe.geometry.interrupts import interruptible
from metaprobe.report.findings import Finding
from metaprobe.report.notebook import NotebookResult
from metaprobe.report.places import places_of, without_obvious_places
from metaprobe.report.wording import place_list

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False)
class Separability(NotebookResult):
    """What `separability` found. docs/separability.md explains it.

    Attributes
    ----------
    table : pandas.DataFrame
        A row for each model and layer, with its `score` and the interval `low` to `high`.
    pairs : pandas.DataFrame
        The score and its interval for each pair of labels.
    differences : pandas.DataFrame
        Paired differences between models at a layer, between their best layers, and from each
        model's best layer. The intervals are corrected for the number of comparisons.
    moved : pandas.DataFrame
        The differences between models for each pair of labels, largest first.
    similarity : pandas.DataFrame
        The correlation between two layers' margins, if there are three labels or more.
    findings : tuple of str
        What the tables say, in sentences.
    notes : tuple of str
        What was left out or could not be measured, and why.
    """

    table: pd.DataFrame
    pairs: pd.DataFrame
    differences: pd.DataFrame
    moved: pd.DataFrame
    similarity: pd.DataFrame
    _found: tuple[Finding, ...]
    notes: tuple[str, ...]

    def plot(
        self,
        kind: Literal["layers", "pairs"] = "layers",
        *,
        layer: int | None = None,
        model: str | None = None,
    ) -> "Figure":
        """Draw a matplotlib figure, which `savefig` writes as SVG or PDF.

        "layers" has each model's curves with their 95% bands. "pairs" has the matrix of pairs of
        labels, at `layer` or else at each model's best. Without `model`, all models are drawn.
        """
        from metaprobe.analyses.separability import figures
        from metaprobe.foundation.style import styled

        require("plot", "kind", kind, ["layers", "pairs"])
        table, known = self.table, places_of(self.table)
        models = [model] if model else table.model.unique()
        chosen = [one for name in models for one in choose_places(known, name, layer)]
        table = table[[one in chosen for one in known]]
        shown = table if layer is None else table.assign(best_layer=True)
        if not len(pairs := figures.at_best_layers(shown, self.pairs)) and kind == "pairs":
            raise InputError("No layer has a score to draw. `notes` says why.")
        with styled():
            if kind == "pairs":
                return figures.by_pair(pairs)
            return figures.by_layer(table, self.differences)

    def _overview(self) -> pd.DataFrame:
        shown = [*PLACE_COLUMNS, "score", "low", "high", "critical_dimension", "chance"]
        return without_obvious_places(self.table).filter([*shown, "margin_ratio", "tied_with_best"])


def separability(
    X: Any,
    y: Any,
    groups: Any = None,
    *,
    layers: Sequence[int] | None = None,
    per_label: int | None = None,
    min_examples: int | None = None,
    max_pairs: int = 45,
    ignore_labels: Any = None,
    random_state: Any = 0,
) -> Separability:
    """Measure how well each layer and model separates the labels, against chance.

    The *critical dimension* of two labels is the number of dimensions of a random projection at
    which they stay separable half of the time [1]. For n examples with random labels it is
    (n - 1) / 2 to within a fraction of a dimension, whatever the vectors [2]. So

        score = 1 - critical dimension / chance

    is 0 for random labels, nears 1 for tight ones, and has no unit. It grows with n, so every layer
    and model is measured on the same samples. Each dimension is first scaled by its spread within
    the labels. The time does not grow with a large dataset.

    Parameters
    ----------
    X : array of shape (n, width) or (layers, n, width), or a dict of either by model name
        The vectors, as NumPy arrays, data frames or torch tensors. Models may differ in width.
    y : array-like of shape (n,)
        The label of each example. Each label needs 9 distinct examples, and 600 give full samples.
    groups : array-like of shape (n,), optional
        Examples that depend on each other, such as those about one subject or from one sentence.
        A sample has only one example of each group, and one of any equal or nearly equal rows.
    layers : sequence of int, optional
        The numbers of the layers in `X`. An array from `embed` knows its own. Those of any
        other count from 0, and a note says so.
    per_label : int, optional
        The examples of each label in one sample. By default it is 100, or fewer if that is needed
        for six disjoint samples. Set it to compare scores between datasets.
    min_examples : int, optional
        Leave out the labels that have fewer examples. The rarest label limits every sample's size.
    max_pairs : int, default=45
        With more pairs of labels than this, a random choice of them is measured.
    ignore_labels : list, optional
        Labels whose examples are left out, such as -1. By default, -1 or -100 beside labels that
        count from 0 is refused. An empty list makes it a class.
    random_state : int, default=0
        Seeds the samples and the draws.

    Returns
    -------
    Separability
        A frozen result with the data frames `table`, `pairs`, `differences`, `moved` and
        `similarity`, the sentences `findings` and `notes`, and `plot()`.

    References
    ----------
    - [1] Amelunxen, Lotz, McCoy and Tropp. "Living on the edge: phase transitions in convex
       programs with random data". Information and Inference 3(3), 2014.
    - [2] Cover. "Geometrical and statistical properties of systems of linear inequalities with
       applications in pattern recognition". IEEE Transactions on Electronic Computers 14(3), 1965.

    Examples
    --------
    >>> import numpy as np
    >>> from metaprobe import separability
    >>> y = np.arange(240) % 2
    >>> noise = np.random.default_rng(0).normal(size=(240, 100))
    >>> found = separability({"base": noise, "tuned": noise + y[:, None] / 2}, y)
    >>> found.table.above_chance.tolist()
    [False, True]
    >>> found.differences[["model", "other_model", "different"]].values.tolist()
    [['tuned', 'base', True]]
    """
    given = {"per_label": per_label, "min_examples": min_examples, "max_pairs": max_pairs}
    options, seed = parse(Options, given), seed_from(random_state)
    given_labels = arguments.read_labels(y)
    kept, left_out = arguments.labelled_rows(given_labels, ignore_labels)
    classes, codes = arguments.encode_labels(given_labels[kept])
    read, labels = layer_arguments.read_layers(X, len(given_labels), layers), classes.tolist()
    matrices = {place: np.asarray(read[place].vectors) for place in in_order(read)}
    named = None
    if groups is not None:
        named = arguments.group_numbers(
            arguments.read_groups(groups, len(given_labels))[kept], codes
        )

    def repeats(rows: np.ndarray) -> np.ndarray:
        return arguments.row_digests(list(matrices.values()), kept[rows])

    def grouped(rows: np.ndarray) -> np.ndarray:
        columns = {"labels": codes[rows], "fingerprints": repeats(rows)}
        columns |= {} if named is None else {"groups": named[rows]}
        dataset = Dataset.from_columns("vector", [""] * len(rows), **columns)
        deepest = layer_arguments.deepest_of_each_model(matrices)
        own = (arguments.finite_rows(matrices[one], kept[rows], _place(one)) for one in deepest)
        return group_examples(dataset, [alike_vectors(dataset, matrix) for matrix in own]).groups

    samples = draw_samples(codes, labels, repeats, grouped, options, seed)
    samples = samples._replace(rows=kept[samples.rows], notes=left_out + samples.notes)
    found = _measure_all(matrices, samples, seed)
    pairs = [[labels[code] for code in pair] for pair in samples.labels[samples.pairs]]
    summary = summarise(found, pairs, samples.per_label)
    notes = [f"{note.detail}." for note in samples.notes] + _layer_notes(found, samples.per_label)
    notes += layer_arguments.numbering_notes(read)
    return Separability(*summary, tuple(describe(summary)), tuple(notes))


@interruptible
def _measure_all(
    matrices: dict[Place, np.ndarray], samples: Samples, seed: int
) -> dict[Place, Measures]:
    return {
        one: measure(matrix, samples, seed, _place(one))
        for one, matrix in progress("separability", matrices.items())
    }


def _place(one: Place) -> str:
    return f"{one.model}'s {one.layer_title}"


def _layer_notes(found: dict[Place, Measures], per_label: int) -> list[str]:
    layers: dict[tuple[str, str], list[Place]] = {}
    for one, measures in found.items():
        for note in measures.notes(per_label):
            layers.setdefault((one.model, note.detail), []).append(one)
    return [
        f"{model}, {place_list(places)}: {detail}." for (model, detail), places in layers.items()
    ]
