"""A row of a table, in any format, as a record with named cells."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from metaprobe.data.cells import as_text
from metaprobe.foundation.errors import InputError, MissingColumn, suggest

SPLIT_COLUMN = "split"


class Record(NamedTuple):
    """One row. A column is found whatever its case and spacing, and a number is kept as text.

    A name such as "data.text" or "choices.0" leads into a nested cell, unless a column has it.

    Attributes
    ----------
    origin : the row's place, for messages.
    names, values : its columns, and its cell in each.
    header : the place of the names, if they are not in the row itself.
    """

    origin: str
    names: tuple[str, ...]
    values: Sequence[Any]
    header: str | None = None

    def has(self, name: str) -> bool:
        return bool(_positions(self.names, name)) or self._is_nested(name)

    def get(self, name: str) -> Any:
        found, where = _positions(self.names, name), self.header or self.origin
        if len(found) > 1:
            raise InputError(f"{where}: {len(found)} columns are named {name!r}. Rename one.")
        if found:
            return as_text(self.values[found[0]])
        if self._is_nested(name):
            return self._nested(name)
        nearest = suggest(name, self.names[:30])
        raise MissingColumn(f"{where}: there is no column {name!r}. {nearest}")

    def with_cell(self, name: str, value: Any) -> "Record":
        """The cell takes the place of any that the row has in that column."""
        kept = [i for i in range(len(self.names)) if i not in _positions(self.names, name)]
        names, values = [self.names[i] for i in kept], [self.values[i] for i in kept]
        return self._replace(names=(*names, name), values=[*values, value])

    def _is_nested(self, name: str) -> bool:
        """Whether some beginning of the name, up to a dot, is a column that can hold fields."""
        outers = (name[:place] for place, character in enumerate(name) if character == ".")
        found = (position for outer in outers for position in _positions(self.names, outer))
        return any(isinstance(self.values[position], dict | list | None) for position in found)

    def _nested(self, name: str) -> Any:
        """A list that is too short gives None, as for a row that nobody has annotated."""
        outer, _, key = name.rpartition(".")
        cell = self.get(outer)
        if cell is None:
            return None
        if isinstance(cell, dict):
            return Record(f"{self.origin}, in {outer!r}", tuple(cell), [*cell.values()]).get(key)
        if isinstance(cell, list) and key.isdecimal():
            return cell[int(key)] if int(key) < len(cell) else None
        kind = "a list, whose places count from 0" if isinstance(cell, list) else "one value"
        raise MissingColumn(f"{self.origin}: {outer!r} has no field {key!r}. It is {kind}.")


def fold(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


@lru_cache(maxsize=256)
def _positions(names: tuple[str, ...], name: str) -> list[int]:
    return [i for i, own in enumerate(names) if fold(own) == fold(name)]
