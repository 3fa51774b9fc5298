"""`intervene`, on texts in memory."""

from collections.abc import Hashable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from metaprobe.analyses.interventions import Options
from metaprobe.analyses.interventions.measures import Experiment
from metaprobe.analyses.interventions.sentences import describe
from metaprobe.analyses.interventions.summary import strongest_edit, summarise
from metaprobe.data.dataset import Dataset
from metaprobe.data.in_memory import read_strings, read_texts, with_answer_columns
from metaprobe.data.labelling import LabelNames, Targets
from metaprobe.data.preparation import Prepared, prepare
from metaprobe.data.prompts import AnswersByLabel, Prompt, Turns, columns_in_answers
from metaprobe.encoders.arguments import as_sites, model_with_head, places_to_edit
from metaprobe.encoders.spec import Position, Precision
from metaprobe.foundation import arguments
from metaprobe.foundation.errors import InputError, require
from metaprobe.foundation.estimator import seed_from
from metaprobe.foundation.layer_arguments import choose_places
from metaprobe.foundation.origins import Origin
from metaprobe.foundation.places import Place, SiteKind
from metaprobe.foundation.schema import parse
from metaprobe.geometry.directions import Direction
from metaprobe.report.findings import Finding
from metaprobe.report.notebook import NotebookResult
from metaprobe.report.places import place_of, places_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False)
class Interventions(NotebookResult):
    """What `intervene` found. docs/interventions.md explains it.

    Attributes
    ----------
    table : pandas.DataFrame
        A row for each `site`, `layer`, `head` and `edit`, with the `position` of the edited tokens,
        the `specific_shift`, the `threshold` that the controls set for it, the `verdict`, and the
        plain `shift`. A row with no layer is the erasure at all layers together.
    asked : pandas.DataFrame
        How well the model's own answers match the labels, beside each site's best probe.
    shifts : pandas.DataFrame
        The log odds of the wrong answer `before` and `after` each edit of each example.
    findings : tuple of str
        What the tables say, in sentences.
    notes : tuple of str
        Which examples were not edited, if any.
    """

    table: pd.DataFrame
    asked: pd.DataFrame
    shifts: pd.DataFrame
    _found: tuple[Finding, ...]
    notes: tuple[str, ...]
    _directions: dict[Place, tuple[np.ndarray, np.ndarray]]
    _labels: list[Hashable]
    _model: Origin

    def direction(
        self,
        label: Hashable = None,
        other: Hashable = None,
        layer: int | None = None,
        kind: Literal["specific", "mean"] = "specific",
        *,
        head: int | None = None,
        site: SiteKind | None = None,
    ) -> Direction:
        """The direction of the swap from `label` to `other`, which `steer` takes.

        With two labels, it runs by default from the first to the second in sorted order. The place
        is the strongest by validation, among those that match `layer`, `head` and `site`.
        """
        require("direction", "kind", kind, ["specific", "mean"])
        if label is None and other is None and len(self._labels) == 2:
            label, other = arguments.encode_labels(self._labels)[0].tolist()
        codes = list(arguments.pair_codes(self._labels, label, other))
        of_site = [place for place in self._directions if site in (None, place.site)]
        require("direction", "site", site or of_site[0].site, [p.site for p in self._directions])
        matching = choose_places(of_site, None, layer, head)
        place = place_of(strongest_edit(self.table[[p in matching for p in places_of(self.table)]]))
        (start, end), specific = (
            part[codes].astype(np.float64) for part in self._directions[place]
        )
        vector = end - start if kind == "mean" else specific[1] - specific[0]
        if not (length := np.linalg.norm(vector)):
            raise InputError(f"The two labels have the same mean at {place.layer_title}.")
        origin = self._model | {"site": place.site, "layer": place.layer}
        origin |= {} if place.head is None else {"head": place.head}
        vector, middle = vector / length, (start + end) / 2
        offset, gap = float(-vector @ middle), float(vector @ (end - start))
        return Direction(vector, offset, gap, label, other, kind, origin)

    def plot(self) -> "Figure":
        """Draw where the label can be read beside where editing it moves the answer."""
        from metaprobe.analyses.interventions.figures import read_and_moved
        from metaprobe.foundation.style import styled

        with styled():
            return read_and_moved(self.table)

    def _overview(self) -> pd.DataFrame:
        shown = ["site", "layer", "head", "position", "edit", "specific_shift", "threshold"]
        rows = self.table.nlargest(26, "specific_shift")
        return rows[[*shown, "verdict", "shift", "flipped", "auroc"]].dropna(axis=1, how="all")


def intervene(
    texts: Any,
    labels: Any,
    model: Any,
    answers: Mapping[Hashable, str | Sequence[str]] | Iterable[str] | None = None,
    groups: Any = None,
    *,
    site: SiteKind | Sequence[SiteKind] = "residual",
    layer: int | str | Sequence[int] = "all",
    position: Position = "auto",
    spans: Any = None,
    template: str | None = None,
    chat: bool = False,
    chat_options: Mapping[str, Any] | None = None,
    turns: Turns = "all",
    special_tokens: bool = False,
    tokenizer: Any = None,
    controls: int = 20,
    max_examples: int = 200,
    test_fraction: float = 0.2,
    precision: Precision = "float32",
    random_state: Any = 0,
    device: str | None = None,
) -> Interventions:
    """Test whether a model's own answers follow when its representation of a label is edited.

    On unseen examples, a *swap* moves the activation along one direction to the other label's mean.
    An *erasure* moves it to the midpoint or, with more than two labels, is LEACE [1]. `shift` is
    for the difference between the labels' means in training, which also holds whatever goes along
    with the label. `specific_shift` is for that difference whitened until it reads the label well.
    The verdict rests on the second, beside steps of the same length from shuffled labels.

    Parameters
    ----------
    texts : iterable of str, or a table
        As for `embed`. A decoder answers after each text, and a masked model at its one mask. A
        conversation that ends in the assistant's words is continued from there.
    labels : array-like of shape (n,)
        The label of each text.
    model : str, or a loaded model
        A decoder or a masked model with its language head, or a classifier.
    answers : dict, optional
        What the model would say for each label, with any space before a word. A label may have a
        list, whose probabilities add up. "{verb}" is filled from that column of `texts`. A column
        in place of the dict gives each label the answers of its examples. For a classifier, they
        are the names or numbers of its outputs, which by default are the labels.
    groups : array-like of shape (n,), optional
        Examples that stay on one side of the split, and that intervals treat as one.
    site : {"residual", "attention", "mlp", "heads"}, or a list of those
        Where to edit, as for `embed`.
    layer : int, str or list of int, default="all"
        The layers to edit, one at a time. Several residual layers are also erased together.
    position : {"auto", "last", "span", "all"}
        The tokens to edit. "last" is the one that answers, which may be a mask or a classifier's
        first. "all" is every token of the `turns`, but not a decoder's first. "auto" is "span" if
        there are `spans`, "all" if there are `turns`, and otherwise "last".
    spans, template, chat, chat_options, turns, special_tokens, tokenizer, precision, device
        As for `embed`.
    controls : int, default=20
        The number of directions from shuffled labels.
    max_examples : int, default=200
        The most test examples to edit.
    test_fraction : float, default=0.2
        The share of the examples that is held out to test the edits on.
    random_state : int, default=0
        Seeds the split and the shuffles.

    Returns
    -------
    Interventions
        A frozen result with the data frames `table`, `asked` and `shifts`, the sentences
        `findings` and `notes`, and the methods `direction` and `plot`.

    References
    ----------
    - [1] Belrose and others. "LEACE: Perfect Linear Concept Erasure in Closed Form". NeurIPS 2023.

    Examples
    --------
    >>> from metaprobe import intervene
    >>> nouns = "key book dog lamp boat tree chair coat map plate clock horse door car cat".split()
    >>> starts, ends = ("Now the", "I think the"), ("", "s")
    >>> texts = [f"{start} {noun}{end}" for noun in nouns for start in starts for end in ends]
    >>> answers = {"one": " is", "many": " are"}
    >>> used = intervene(texts, ["one", "many"] * 30, "gpt2", answers, layer=11, test_fraction=0.4)
    >>> used.table[["layer", "edit", "verdict"]].values.tolist()
    [[11, 'swap', 'yes'], [11, 'erase', 'yes']]
    """
    given = {"position": position, "controls": controls, "max_examples": max_examples}
    options, seed = parse(Options, given), seed_from(random_state)
    kinds = as_sites("intervene", site)
    prompt = Prompt(template, chat, special_tokens, turns, dict(chat_options or {}) or None)
    dataset, named = read_texts(texts, spans, None, prompt), _by_label(answers, labels)
    dataset = with_answer_columns(dataset, texts, columns_in_answers(named))
    prepared = _labelled(dataset, labels, groups, names := LabelNames(), test_fraction, seed)
    with model_with_head(model, tokenizer, precision, device) as (encoder, name, origin):
        by_site = places_to_edit(name, kinds, layer, encoder.depth)
        experiment = Experiment(encoder, prepared, named or None, options, seed)
        parts = [
            experiment.measure(places, together=places[0].site == "residual" and len(places) > 1)
            for places in by_site
        ]
    shifts, scores = (pd.concat(tables, ignore_index=True) for tables in zip(*parts, strict=True))
    summary = summarise(shifts, scores)
    notes = tuple(f"{note.detail}." for note in experiment.notes)
    classes = [names.labels[text] for text in experiment.classes]
    shifts = shifts.assign(
        row=prepared.given_rows[shifts.row], label=shifts.label.map(classes.__getitem__)
    )
    findings = tuple(describe(summary))
    return Interventions(*summary, shifts, findings, notes, experiment.directions, classes, origin)


def _by_label(answers: Any, labels: Any) -> AnswersByLabel:
    if answers is None or isinstance(answers, Mapping):
        return {
            str(label): list(map(str, given))
            if isinstance(given, Set) or np.ndim(given)
            else str(given)
            for label, given in (answers or {}).items()
        }
    classes, codes = arguments.encode_labels(labels)
    if len(texts := read_strings(answers, "answers")) != len(codes):
        raise InputError(
            "Give `answers` as a dict by label, or as a column with one for each text."
        )
    by_code = pd.Series(texts).groupby(codes).unique()
    return {str(classes[code]): list(found) for code, found in by_code.items()}


def _labelled(
    dataset: Dataset, labels: Any, groups: Any, names: LabelNames, fraction: float, seed: int
) -> Prepared:
    classes, codes = arguments.encode_labels(labels)
    arguments.labelled_rows(classes[codes], None)  # refuses -1 and its like
    if not 0 < fraction < 1:
        raise InputError("`test_fraction` must be between 0 and 1.")
    dataset = Targets.of_classes(classes[codes], names).attach_to(dataset, groups)
    return prepare(dataset, test_fraction=fraction, seed=seed)
