"""The rows of the explorer: each setting's most confusable test examples."""

from collections.abc import Iterator
from itertools import pairwise

import pandas as pd

MAX_EXAMPLES = 60  # for each setting
MAX_CHARACTERS = 600


def confusable_examples(setting: str, explanations: pd.DataFrame) -> Iterator[dict]:
    votes, shares, parts = (
        explanations.filter(regex=f"^{prefix}:").rename(columns=lambda name: name.partition(":")[2])
        for prefix in ("votes", "p", "contribution")
    )
    # The ensemble's own disagreement where there is one, and otherwise MetaProbe's doubt.
    doubt = 1 - (votes if votes.shape[1] else shares).max(axis=1)
    for index in doubt.nlargest(MAX_EXAMPLES).index:
        row, contributions = explanations.loc[index], parts.loc[index]
        yield {
            "setting": setting,
            "pieces": _pieces(row.text, list(row.targets)),
            "gold": row.gold,
            "doubt": doubt[index],
            "entropy": row.entropy,
            "votes": _leading(votes.loc[index]),
            "shares": _leading(shares.loc[index]),
            "reason": row.get("reason"),
            "contributions": list(contributions[contributions.abs().nlargest(3).index].items()),
        }


def _leading(shares: pd.Series) -> list[tuple[str, float]]:
    return [
        (label, share) for label, share in shares.astype(float).nlargest(3).items() if share >= 0.01
    ]


def _pieces(text: str, edges: list[int]) -> list[tuple[str, int]]:
    """Stretches of text, each with the number of the target that covers it, or 0."""
    spans = list(zip(edges[::2], edges[1::2], strict=True))
    pieces = []
    for start, end in pairwise(sorted({0, len(text), *edges})):
        target = next((n for n, span in enumerate(spans, 1) if span[0] <= start < span[1]), 0)
        piece, half = text[start:end], MAX_CHARACTERS // 2
        pieces.append(
            (f"{piece[:half]} … {piece[-half:]}" if len(piece) > 2 * half else piece, target)
        )
    return pieces
