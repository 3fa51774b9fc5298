"""A sheet of an Excel workbook as records."""

import warnings
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from metaprobe.data.cells import as_text
from metaprobe.data.readers.containers import require_expansion, require_zip_expansion
from metaprobe.data.readers.headers import HEADER_SEARCH, Row, best_header, numbered_header, records
from metaprobe.data.readers.records import Record
from metaprobe.data.spec import TaskSpec
from metaprobe.foundation.errors import InputError, MissingColumn, require


def workbook_rows(path: Path, spec: TaskSpec) -> Iterator[Record]:
    """Those of the sheet that `spec` names, or else of the only one that has the task's columns."""
    tables, errors = {}, []
    for name, rows in _sheets(path, spec.sheet).items():
        try:
            tables[name] = _table(path, rows, spec)
        except MissingColumn as error:
            errors.append(error)
    if len(tables) > 1:
        raise InputError(
            f"{path} has examples on the sheets {list(tables)}. Name one as the task's `sheet`."
        )
    if errors and not tables:
        raise errors[0]
    return iter(next(iter(tables.values()), ()))


def _table(path: Path, rows: list[Row], spec: TaskSpec) -> list[Record]:
    width = max(len(cells) for _, cells in rows)
    require_expansion(path, 8 * width * len(rows))
    rows = [(origin, cells + [""] * (width - len(cells))) for origin, cells in rows]
    if not spec.header:
        return records(rows, numbered_header(str(path), width, rows[0][1], spec), None)
    first = best_header(rows[:HEADER_SEARCH], spec)
    origin, header = rows[first]
    return records(rows[first + 1 :], header, origin)


def _sheets(path: Path, wanted: str | None) -> dict[str, list[Row]]:
    """The rows that are not blank, of each sheet that has any. A formula gives its saved value."""
    sheets: dict[str, list[Row]] = {}
    try:
        require_zip_expansion(path)
        with (
            warnings.catch_warnings(action="ignore"),  # they concern styles
            path.open("rb") as stream,
            closing(_open(stream)) as book,
        ):
            if wanted:
                require(str(path), "sheet", wanted, book.sheetnames)
            chosen: Any = [book[wanted]] if wanted else book.worksheets
            size = 0
            for sheet in chosen:
                sheet.reset_dimensions()  # some programs misstate them
                for number, row in enumerate(sheet.iter_rows(), 1):
                    cells = list(map(_text, row))
                    require_expansion(path, size := size + 8 * len(cells) + sum(map(len, cells)))
                    if "".join(cells).strip():
                        origin = f"{path}, sheet {sheet.title}, row {number}"
                        sheets.setdefault(sheet.title, []).append((origin, cells))
    except (InputError, MemoryError):
        raise
    except Exception as error:  # the zip and XML libraries have exceptions of their own
        raise InputError(
            f"{path} cannot be read as a workbook ({error}). Save it as .xlsx, with no password."
        ) from None
    return sheets


def _open(stream: Any) -> Any:
    """As `load_workbook`, which would undo half of the escapes in the shared strings by itself."""
    from openpyxl.cell.text import Text
    from openpyxl.reader.excel import ExcelReader
    from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS
    from openpyxl.xml.functions import iterparse

    class Reader(ExcelReader):
        def read_strings(self) -> None:
            if (part := self.package.find(SHARED_STRINGS)) is not None:
                nodes = (node for _, node in iterparse(self.archive.open(part.PartName[1:])))
                items = (node for node in nodes if node.tag == f"{{{SHEET_MAIN_NS}}}si")
                texts: Any = map(Text.from_tree, items)
                self.shared_strings = [text.content for text in texts]

    (reader := Reader(stream, read_only=True, data_only=True)).read()
    return reader.wb


def _text(cell: Any) -> str:
    """An error, such as #N/A, is an empty cell."""
    from openpyxl.utils.escape import unescape

    if cell.value is None or cell.data_type == "e":
        return ""
    if not isinstance(cell.value, str):
        return as_text(cell.value)
    # An escape stands for one UTF-16 unit, so an emoji takes two.
    return unescape(cell.value).encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
