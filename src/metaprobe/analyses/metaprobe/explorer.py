"""The examples that the explorer holds: each setting's most doubtful test examples."""

from itertools import pairwise
from typing import NamedTuple

import pandas as pd

from metaprobe.analyses.metaprobe.disagreement import columns_of, deciding_votes
from metaprobe.report.methods import method_name
from metaprobe.report.tables import Tables, of_settings

PAGE_EXAMPLES = 1200  # shared among the settings
MIN_EXAMPLES = 10  # for each setting, however many there are
MAX_CHARACTERS = 600


class Card(NamedTuple):
    """One test example. `votes` is empty if no ensemble was trained."""

    setting: str
    test: str
    pieces: list[tuple[str, int]]
    gold: str
    predicted: str
    doubt: float
    votes: list[tuple[str, float]]
    shares: list[tuple[str, float]]
    reason: str


class Explorer(NamedTuple):
    """The most doubtful come first. Each setting has at most `each`, out of `total` in all."""

    cards: list[Card]
    each: int
    total: int
    method: str  # the name of the weights that are explained
    settings: list[str]


def explained_method(tables: Tables) -> str:
    """The method whose predictions the study explains, and that `predict` uses."""
    return tables["disagreement"].method.iloc[0]


def explorer(tables: Tables) -> Explorer:
    settings = {str(key): table for key, table in of_settings(tables, "explanations").items()}
    cards, each, total = [], max(MIN_EXAMPLES, PAGE_EXAMPLES // len(settings)), 0
    for setting, table in settings.items():
        votes, shares = columns_of(table, "votes"), columns_of(table, "p")
        doubts, total = 1 - deciding_votes(table).max(axis=1), total + len(table)
        for index, doubt in doubts.nlargest(each).items():
            row = table.loc[index]
            text = row.get("test", ""), _pieces(row.text, list(row.targets))
            leading = _leading(votes.loc[index]), _leading(shares.loc[index])
            cards.append(Card(setting, *text, row.gold, row.predicted, doubt, *leading, row.reason))
    method = method_name(explained_method(tables))
    return Explorer(sorted(cards, key=lambda card: -card.doubt), each, total, method, [*settings])


def _leading(shares: pd.Series) -> list[tuple[str, float]]:
    return list(shares[shares >= 0.01].astype(float).nlargest(3).items())


def _pieces(text: str, edges: list[int]) -> list[tuple[str, int]]:
    """Stretches of text, each with the number of the target that covers it, or 0."""
    spans = list(zip(edges[::2], edges[1::2], strict=True))
    pieces = []
    for start, end in pairwise(sorted({0, len(text), *edges})):
        target = next((n for n, span in enumerate(spans, 1) if span[0] <= start < span[1]), 0)
        piece, half = text[start:end], MAX_CHARACTERS // 2
        shown = f"{piece[:half]} … {piece[-half:]}" if len(piece) > 2 * half else piece
        pieces.append((shown, target))
    return pieces
