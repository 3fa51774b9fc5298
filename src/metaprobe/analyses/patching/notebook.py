"""`patch`, on pairs of texts in memory."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from metaprobe.analyses.patching import Mode, Options
from metaprobe.analyses.patching.measures import Tracing
from metaprobe.analyses.patching.sentences import describe
from metaprobe.analyses.patching.summary import largest, summarise
from metaprobe.data.pairs import read_pairs
from metaprobe.data.prompts import Prompt
from metaprobe.encoders.arguments import as_sites, model_with_head, places_to_edit
from metaprobe.encoders.spec import Precision
from metaprobe.foundation.errors import InputError, require
from metaprobe.foundation.estimator import seed_from
from metaprobe.foundation.places import SiteKind
from metaprobe.foundation.schema import parse
from metaprobe.report.findings import Finding
from metaprobe.report.notebook import NotebookResult
from metaprobe.report.places import with_whole_numbers

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False)
class Patched(NotebookResult):
    """What `patch` found. docs/patching.md explains it.

    Attributes
    ----------
    table : pandas.DataFrame
        A row for each `site`, `layer`, `head` and `position`, with its `effect` and that effect's
        interval, whether it is `exact`, and the `verdict`.
    gap : pandas.DataFrame
        One row, on how far the two texts' log odds lie apart, and for how many pairs.
    pairs : pandas.DataFrame
        The `clean` and the `corrupt` text's log odds, for each `row` that was patched.
    findings : tuple of str
        What the tables say, in sentences.
    notes : tuple of str
        Which pairs were not patched, and which were unusual, if any.
    """

    table: pd.DataFrame
    gap: pd.DataFrame
    pairs: pd.DataFrame
    _found: tuple[Finding, ...]
    notes: tuple[str, ...]

    def plot(self) -> "Figure":
        """Draw each site's effects, as layers by tokens or layers by heads."""
        from metaprobe.analyses.patching.figures import effect_maps
        from metaprobe.foundation.style import styled

        with styled():
            return effect_maps(self.table)

    def _overview(self) -> pd.DataFrame:
        shown = largest(self.table)
        numbers = shown.filter(["layer", "head"]).astype("string").fillna("")
        return shown.assign(**numbers)


def patch(
    clean: Any,
    corrupt: Any,
    model: Any,
    answers: Any,
    wrong: Any,
    groups: Any = None,
    *,
    site: SiteKind | Sequence[SiteKind] = "residual",
    layer: int | str | Sequence[int] = "all",
    position: Literal["each", "last", "all"] | Mapping[str, Any] = "each",
    together: Iterable[tuple[int, int]] | None = None,
    mode: Mode = "restore",
    template: str | None = None,
    chat: bool = False,
    chat_options: Mapping[str, Any] | None = None,
    special_tokens: bool = False,
    tokenizer: Any = None,
    max_pairs: int = 200,
    precision: Precision = "float32",
    random_state: Any = 0,
    device: str | None = None,
) -> Patched:
    """Trace an answer through a model's layers, heads and tokens, by activation patching.

    The model runs each corrupt text with one activation taken from its clean text. That cell's
    `effect` is the share of the gap between the two texts' log odds, of `answers` over `wrong`,
    that comes back: 0 is none, and 1 is all. For single tokens, log odds are the logit difference.

    Parameters
    ----------
    clean, corrupt : iterable of str, or a table
        The two texts of each pair, as for `embed`. A decoder answers after each text, and a masked
        model at its one mask.
    model : str, or a loaded model
        A decoder or a masked model with its language head, or a classifier.
    answers, wrong : iterable
        For each pair, what the model should say for the clean text, and what it should not, which
        is usually the corrupt text's answer. Each is a text, or a list of texts whose probabilities
        add up. One text alone stands for every pair's. For a classifier, they name its outputs.
    groups : array-like of shape (pairs,), optional
        Pairs that the intervals treat as one. Pairs with a text in common need no group.
    site : {"residual", "attention", "mlp", "heads"}, or a list of those
        Where to patch, as for `embed`.
    layer : int, str or list of int, default="all"
        The layers to patch, one at a time. Residual layer k is the input of block k.
    position : {"each", "last", "all"} or dict
        "each" patches one token at a time, or one role at a time if the texts differ in length [1].
        "last" is the token that answers, and "all" is every token at once. A dict names spans of
        the clean texts: for each pair, the words, or `(start, end)` in characters. Heads at several
        positions are estimated from a gradient [2], and the largest are patched exactly.
    together : list of (layer, head), optional
        Heads to patch all at once, beside 20 random sets of as many. It needs `site="heads"`.
    mode : {"restore", "break"}
        "break" runs the clean text with the corrupt one's activation, and gives the share lost.
    template, chat, chat_options, special_tokens, tokenizer, precision, device
        As for `embed`.
    max_pairs : int, default=200
        The most pairs to patch. If there are more, a random sample is, and a note says so.
    random_state : int, default=0
        Seeds that sample, the cells that test the estimates, and the random sets.

    Returns
    -------
    Patched
        A frozen result with the data frames `table`, `gap` and `pairs`, the sentences `findings`
        and `notes`, and the method `plot`.

    References
    ----------
    - [1] Meng and others. "Locating and Editing Factual Associations in GPT". NeurIPS 2022.
    - [2] Nanda. "Attribution Patching: Activation Patching at Industrial Scale". 2023.

    Examples
    --------
    >>> from metaprobe import patch
    >>> clean, corrupt = ["The capital of France is"], ["The capital of Italy is"]
    >>> patched = patch(clean, corrupt, "gpt2", [" Paris"], [" Rome"], layer=[0, 12])
    >>> patched.table.query("effect > 0.5")[["layer", "token"]].values.tolist()
    [[0, 'France / Italy'], [12, 'is']]
    """
    kinds, spans = as_sites("patch", site), position if isinstance(position, Mapping) else {}
    if not spans:
        require("patch", "position", str(position), ("each", "last", "all"), " Or name spans.")
    heads = [] if together is None else [np.asarray(head).tolist() for head in together]
    if together is not None and (kinds != ["heads"] or not heads):
        raise InputError('`together` takes one or more heads, and needs site="heads".')
    given = {"position": "spans" if spans else position, "mode": mode, "max_pairs": max_pairs}
    options = parse(Options, given | {"together": heads})
    prompt = Prompt(template, chat, special_tokens, "all", dict(chat_options or {}) or None)
    dataset = read_pairs(clean, corrupt, answers, wrong, spans, groups, prompt)
    with model_with_head(model, tokenizer, precision, device) as (encoder, name, _):
        places = places_to_edit(name, kinds, layer, encoder.depth)
        tracing = Tracing(encoder, dataset, options, seed_from(random_state))
        if heads:
            parts = [tracing.measure_together(places[0][0], options.together)]
        else:
            parts = list(map(tracing.measure, places))
    summary = summarise(with_whole_numbers(pd.concat(parts, ignore_index=True)), tracing.pairs)
    notes = tuple(f"{note.detail}." for note in tracing.notes)
    pairs = tracing.pairs[["row", "clean", "corrupt"]]
    return Patched(*summary, pairs, tuple(describe(summary)), notes)
