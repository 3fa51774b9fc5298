"""A table for a paper: the few columns that one would print, within a 6.5-inch text block."""

import re
from bisect import bisect
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import compress
from math import ceil, fsum
from pathlib import Path

import pandas as pd
from matplotlib import get_data_path
from matplotlib.ft2font import FT2Font, LoadFlags

from metaprobe.report.columns import MINUS, Column, shown_columns
from metaprobe.report.terms import Terms
from metaprobe.report.wording import excerpt, printable

TEXT_WIDTH, FONT_SIZE, PADDING = 465, 9, 4  # in points. 6.5 inches are 469.8
NARROWEST = 48  # points. Rather than wrap text in less, a table is split into parts
MAX_ROWS = 20_000  # some 500 pages
PAGE_LINES = 42  # of text, in one tabular. That is 6.5 inches, which leaves room for a caption

_NEED_T1 = "«»ÐÞðþĄąĐđĘęĮįŊŋŲųǪǫ˛‚„‹›"  # LaTeX knows these, but its default fonts lack them
_ESCAPED = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        **{"~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "\\": r"\textbackslash{}"},
        **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "‖": r"\textbardbl{}"},
        **{"[": "{[}", "]": "{]}", "*": "{*}"},  # after \\ these would be its arguments
        **{"`": r"\textasciigrave{}", '"': r'\texttt{"}', MINUS: "$-$", "²": "$^2$"},
        **{character: rf"\MetaprobeLatin{{{character}}}" for character in _NEED_T1},
    }
)
# pdfLaTeX stops at a character that the document has not set up, so such a one is drawn as its
# code point, in two rows. XeLaTeX and LuaLaTeX, which have \Umathchar, print every character.
_UNICODE_MACROS = r"""% pdfLaTeX draws a character that it lacks as its code point.
% XeLaTeX and LuaLaTeX print the character itself.
\def\MetaprobeLatin#1{{\ifdefined\Umathchar\else\fontencoding{T1}\selectfont\fi#1}}
\def\MetaprobeCode#1#2#3{\ifcsname u8:\detokenize{#1}\endcsname\else
\expandafter\def\csname u8:\detokenize{#1}\endcsname{\leavevmode
\vbox{\fontsize{5}{4}\ttfamily\hbox{#2}\hbox{#3}}\kern0.5pt}\fi}"""


def to_latex(table: pd.DataFrame, name: str, caption: str, terms: Terms) -> str:
    """It needs only the booktabs package, and sets its own font size, on which its width rests."""
    columns, printed = shown_columns(table.head(MAX_ROWS), name, terms), terms.printed(name)
    names = [column for column in columns if column.names_rows]
    measures = [column for column in columns if not column.names_rows]
    measures = [own for own in measures if own.key in printed] or measures
    # What is compared, or edited, is named even if it is the same in every row.
    kept = ["model", "other_model"] if "other_model" in table else []
    kept += ["site", "position"] if "edit" in table else []
    is_same = [
        len(table) > 1 and table[column.key].nunique(dropna=False) == 1 and column.key not in kept
        for column in names
    ]
    same = [f"{own.heading} is {own.cells[0]}" for own in compress(names, is_same)]
    names = [own for own, is_left_out in zip(names, is_same, strict=True) if not is_left_out]
    notes = [caption, f"In every row, {', '.join(same)}." if same else ""]
    notes.append(r"This needs \usepackage{booktabs}. The TSV file has every column.")
    lines = [f"% {printable(note)}" for note in notes if note]
    lines.append(rf"\begingroup\fontsize{{{FONT_SIZE}}}{{{FONT_SIZE + 2}}}\selectfont")
    lines.append(rf"\setlength{{\tabcolsep}}{{{PADDING}pt}}")
    tabulars = (tabular for part in _parts(names, measures) for tabular in _tabulars(part))
    body = "\n\\par\\medskip\n".join(tabulars)
    if not len(table):
        body += f"\n\\par {_escaped(terms.if_empty.get(name, ''))}\\par"
    lines += [*_unicode_setup(body), body]
    if len(table) > MAX_ROWS:
        lines.append(rf"\par These are the first {MAX_ROWS} of {len(table)} rows.\par")
    return "\n".join([*lines, r"\endgroup", ""])


def _unicode_setup(body: str) -> Iterator[str]:
    """The lines that let pdfLaTeX set every character of this text."""
    if not body.isascii():
        yield _UNICODE_MACROS
    for character in sorted(character for character in set(body) if not character.isascii()):
        code = f"{ord(character):04X}"
        top, bottom = code[: len(code) // 2], code[len(code) // 2 :]
        yield rf"\MetaprobeCode{{{character}}}{{{top}}}{{{bottom}}}"


def _parts(names: list[Column], measures: list[Column]) -> Iterator[list[Column]]:
    """As few tables as will hold the measures. Each repeats the columns that name the rows."""
    count = len(measures)
    while count > 1 and _widest_text([*names, *measures[:count]]) < NARROWEST:
        count -= 1
    yield [*names, *measures[:count]]
    if measures[count:]:
        yield from _parts(names, measures[count:])


def _widths(columns: Sequence[Column], limit: float) -> list[float]:
    """Headings and text are wrapped at the limit. Numbers never are."""
    found = []
    for column in columns:
        cells = max(map(_width, map(excerpt, column.cells)), default=0)
        wrapped = min(limit, max(cells, _width(column.heading)))
        found.append(max(cells, wrapped) if column.style == "number" else wrapped)
    return found


def _widest_text(columns: Sequence[Column]) -> int:
    """The largest limit at which the columns fit."""
    room: float = TEXT_WIDTH - 2 * PADDING * (len(columns) - 1)
    limits = range(FONT_SIZE, TEXT_WIDTH)
    return FONT_SIZE + bisect(limits, room, key=lambda limit: fsum(_widths(columns, limit))) - 1


def _tabulars(columns: Sequence[Column]) -> Iterator[str]:
    """A tabular cannot break across pages, so a long table is several, each with the headings."""
    widths = _widths(columns, _widest_text(columns))
    sides = ["r" if column.style == "number" else "l" for column in columns]

    def row(cells: Sequence[str], edge: str = "t") -> str:
        parts = zip(map(excerpt, cells), widths, sides, strict=True)
        return " & ".join(_cell(*own, edge) for own in parts) + r" \\"

    top = [
        rf"\noindent\begin{{tabular}}{{@{{}}{''.join(sides) or 'l'}@{{}}}}",
        r"\toprule",
        row([column.heading for column in columns], "b"),
        r"\midrule",
    ]
    pages: list[list[str]] = [[]]
    filled = 0
    for cells in zip(*(column.cells for column in columns), strict=True):
        height = max(map(_lines, map(excerpt, cells), widths))
        if filled and filled + height > PAGE_LINES:
            pages.append([])
            filled = 0
        pages[-1].append(row(cells))
        filled += height
    for rows in pages:
        yield "\n".join([*top, *rows, r"\bottomrule", r"\end{tabular}"])


def _lines(text: str, width: float) -> int:
    """About how many lines a cell takes. A wrapped line may be only two thirds full."""
    return 1 if _width(text) <= width else ceil(1.5 * _width(text) / width)


def _cell(text: str, width: float, side: str, edge: str) -> str:
    if _width(text) <= width:
        return _escaped(text)
    text = printable(text)
    words = (r"\allowbreak{}".join(map(_escaped, _pieces(w, width))) for w in text.split())
    ragged = r"\raggedleft" if side == "r" else r"\raggedright"
    return rf"\parbox[{edge}]{{{width:.1f}pt}}{{{ragged}\strut {' '.join(words)}\strut}}"


def _pieces(word: str, width: float) -> Iterator[str]:
    """A word that is wider than its column may break after punctuation, or else anywhere."""
    for piece in [word] if _width(word) <= width else re.findall(r"[^/_-]*[/_-]|[^/_-]+", word):
        yield from [piece] if _width(piece) <= width else piece


def _escaped(text: str) -> str:
    # Two hyphens or apostrophes would become a dash or a quotation mark.
    return re.sub(r"([-'])(?=\1)", r"\1{}", printable(text).translate(_ESCAPED))


@lru_cache(maxsize=100_000)
def _width(text: str) -> float:
    """In Computer Modern, which is wider than Times, and which is wider still in a small size."""
    return 1.04 * FONT_SIZE * sum(map(_character_width, printable(text)))


@cache
def _character_width(character: str) -> float:
    if character == " ":
        return 0.45  # as after a full stop
    if not character.isascii() or character in '<>\\|{}~^_`"':
        return 0.8 if ord(character) < 0x2E80 and not character.isupper() else 1.05
    return _font().load_char(ord(character), LoadFlags.NO_SCALE).horiAdvance / _font().units_per_EM


@cache
def _font() -> FT2Font:
    return FT2Font(str(Path(get_data_path(), "fonts/ttf/cmr10.ttf")))
