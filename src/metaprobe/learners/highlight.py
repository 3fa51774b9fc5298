"""Each token's score, as a table and as coloured text."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

import numpy as np
import pandas as pd

from metaprobe.data.tokens import Piece

SHOWN = 50  # texts in a notebook
_POSITIVE, _NEGATIVE = "230,159,0", "86,180,233"  # orange and blue


@dataclass(frozen=True, repr=False, eq=False)
class Highlighted:
    """What `LinearProbe.highlight` returns. A notebook shows it as coloured text.

    Attributes
    ----------
    table : pandas.DataFrame
        A row for each token, with the number of its `text`, its `position` there, the `token`, the
        `label` that is scored, and the `score`.
    """

    table: pd.DataFrame
    _pieces: Sequence[Sequence[Piece]]
    _middle: float  # the score that has no colour

    def to_html(self) -> str:
        """A whole page, which needs no network and runs no script."""
        policy = "default-src 'none'; style-src 'unsafe-inline'"
        return (
            '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
            '<meta name="viewport" content="width=device-width, initial-scale=1">'
            f'<meta http-equiv="Content-Security-Policy" content="{policy}">'
            "<title>Each token's score</title></head>"
            '<body style="font:16px/1.7 system-ui,sans-serif;max-width:50rem;margin:1rem auto;'
            f"padding:0 1rem\"><h1>Each token's score</h1>{self._paragraphs(None)}</body></html>\n"
        )

    def __repr__(self) -> str:
        return self.table.round(2).to_string(index=False, max_rows=60)

    def _repr_html_(self) -> str:
        rest = len(self._pieces) - SHOWN
        more = f"<p>The table and <code>to_html</code> have {rest} more texts.</p>"
        return self._paragraphs(SHOWN) + (more if rest > 0 else "")

    def _paragraphs(self, limit: int | None) -> str:
        # A few tokens, such as a decoder's first, can score far beyond the rest.
        reach = float(np.quantile(np.abs(self.table.score - self._middle), 0.95)) or 1.0
        parts = [
            f"<p>Orange tokens score above {self._middle:.3g} for the label that is named, and "
            f"blue ones below. The strongest colour is for a difference of {reach:.3g} or more.</p>"
        ]
        for pieces, (_, rows) in zip(
            self._pieces[:limit], self.table.groupby("text"), strict=False
        ):
            spans = "".join(
                escape(gap) + _coloured(token, score, (score - self._middle) / reach)
                for (gap, token), score in zip(pieces, rows.score, strict=True)
            )
            parts.append(
                '<p class="tex2jax_ignore mathjax_ignore" style="white-space:pre-wrap;'
                f'overflow-wrap:anywhere"><b>{escape(str(rows.label.iloc[0]))}:</b> {spans}</p>'
            )
        return "\n".join(parts)


def _coloured(token: str, score: float, strength: float) -> str:
    colour = f"rgba({_POSITIVE if strength > 0 else _NEGATIVE},{0.8 * min(abs(strength), 1):.2f})"
    return f'<span style="background:{colour}" title="{score:.3g}">{escape(token)}</span>'
