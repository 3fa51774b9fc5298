"""`intervene`, on texts in memory."""

from collections.abc import Hashable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from metaprobe.analyses.interventions import Options
from metaprobe.analyses.interventions.measures import Experiment
from metaprobe.analyses.interventions.sentences import describe
from metaprobe.analyses.interventions.summary import summarise
from metaprobe.data.dataset import Dataset
from metaprobe.data.in_memory import read_texts
from metaprobe.data.labelling import LabelNames, Targets
from metaprobe.data.preparation import Prepared, prepare
from metaprobe.data.prompts import Prompt
from metaprobe.encoders.arguments import as_layers, fetched, is_named, spec_of
from metaprobe.encoders.huggingface import HuggingFaceEncoder
from metaprobe.encoders.loading import held_encoder, load_with_head
from metaprobe.encoders.spec import Position, Precision, last_layer, select_layers
from metaprobe.foundation import arguments
from metaprobe.foundation.errors import InputError, require
from metaprobe.foundation.estimator import seed_from
from metaprobe.foundation.places import SITES, UNNAMED, Place, SiteKind
from metaprobe.foundation.schema import parse
from metaprobe.report.findings import Finding
from metaprobe.report.notebook import NotebookResult

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False)
class Interventions(NotebookResult):
    """What `intervene` found. docs/interventions.md explains it.

    Attributes
    ----------
    table : a row for each `site`, `layer`, `head` and `edit`, with its `shift`, the range of its
        controls, and the `verdict`. A row with no layer is the erasure at all layers together.
    asked : how well the model's own answers match the labels, beside each site's best probe.
    findings : what the tables say, in sentences.
    notes : which examples were not edited, if any.
    """

    table: pd.DataFrame
    asked: pd.DataFrame
    _found: tuple[Finding, ...]
    notes: tuple[str, ...]

    def plot(self) -> "Figure":
        """Draw where the label can be read beside where editing it moves the answer."""
        from metaprobe.analyses.interventions.figures import read_and_moved
        from metaprobe.foundation.style import styled

        with styled():
            return read_and_moved(self.table)

    def _overview(self) -> pd.DataFrame:
        shown = [
            "site",
            "layer",
            "head",
            "edit",
            "auroc",
            "shift",
            "share",
            "flipped",
            "control_high",
            "verdict",
        ]
        rows = self.table.nlargest(26, "validation_shift").sort_index()
        return rows[shown].dropna(axis=1, how="all")


def intervene(
    texts: Any,
    labels: Any,
    model: Any,
    answers: Mapping[Hashable, str] | None = None,
    groups: Any = None,
    *,
    site: SiteKind | Sequence[SiteKind] = "residual",
    layer: int | str | Sequence[int] = "all",
    position: Position = "auto",
    spans: Any = None,
    template: str | None = None,
    chat: bool = False,
    tokenizer: Any = None,
    controls: int = 20,
    max_examples: int = 200,
    test_fraction: float = 0.2,
    precision: Precision = "float32",
    random_state: Any = 0,
    device: str | None = None,
) -> Interventions:
    """Test whether a model's own answers follow when its representation of a label is edited.

    A direction is the difference between two labels' mean activations in the training examples. On
    unseen ones, a *swap* moves the activation along it to the other label's mean. An *erasure*
    moves it to the midpoint or, with more than two labels, is LEACE [1]. Each is compared with
    steps of the same length along directions from shuffled labels.

    Parameters
    ----------
    texts : iterable of str, or a table
        As for `embed`. A decoder answers after each text, and a masked model at its one mask.
    labels : array-like of shape (n,)
        The label of each text.
    model : str, or a loaded model
        A decoder or a masked model with its language head, or a classifier.
    answers : dict, optional
        What the model would say for each label, with the space before a word. For a classifier,
        they are the names or numbers of its outputs, which by default are the labels.
    groups : array-like of shape (n,), optional
        Examples that stay on one side of the split, and that intervals treat as one.
    site : {"residual", "attention", "mlp", "heads"}, or a list of those
        Where to edit, as for `embed`.
    layer : int, str or list of int, default="all"
        The layers to edit, one at a time. Several residual layers are also erased together.
    position : {"auto", "last", "span", "all"}
        The tokens to edit. "last" is the one that answers, which may be a mask or a classifier's
        first. "all" is every token but a decoder's first. "auto" is "span" if there are `spans`.
    spans, template, chat, tokenizer, precision, device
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
        A frozen result with the data frames `table` and `asked`, the sentences `findings` and
        `notes`, and the method `plot`.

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
    kinds = list(dict.fromkeys([site] if isinstance(site, str) else site))
    for listed in list(map(str, kinds)) or [""]:
        require("intervene", "site", listed, SITES)
    dataset = read_texts(texts, spans, None, Prompt(template, chat))
    prepared = _labelled(dataset, labels, groups, test_fraction, seed)
    spec = spec_of(model, tokenizer, device, {"precision": precision})
    opened: AbstractContextManager[HuggingFaceEncoder]
    if is_named(model):
        opened = nullcontext(load_with_head(fetched(spec, device), device))
    else:
        opened = held_encoder(model, tokenizer, spec, None, False)
    name = str(model) if is_named(model) and not Path(model).is_dir() else UNNAMED
    named = {str(label): answer for label, answer in (answers or {}).items()}
    with opened as encoder:
        layers = {
            kind: select_layers(as_layers(layer), last_layer(encoder.depth, kind)) for kind in kinds
        }
        experiment, parts = Experiment(encoder, prepared, named or None, options, seed), []
        for kind, numbers in layers.items():
            places = [Place(name, kind, number) for number in numbers]
            parts.append(
                experiment.measure(places, together=kind == "residual" and len(places) > 1)
            )
    summary = summarise(
        *(pd.concat(tables, ignore_index=True) for tables in zip(*parts, strict=True))
    )
    notes = tuple(f"{note.detail}." for note in experiment.notes)
    return Interventions(*summary, tuple(describe(summary)), notes)


def _labelled(dataset: Dataset, labels: Any, groups: Any, fraction: float, seed: int) -> Prepared:
    classes, codes = arguments.encode_labels(labels)
    arguments.labelled_rows(classes[codes], None)  # refuses -1 and its like
    if not 0 < fraction < 1:
        raise InputError("`test_fraction` must be between 0 and 1.")
    dataset = Targets.of_classes(classes[codes], LabelNames()).attach_to(dataset, groups)
    return prepare(dataset, test_fraction=fraction, seed=seed)
