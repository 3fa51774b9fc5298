"""The definitions that the page gives, from the `terms.yaml` of the report and of each analysis."""

import re
from importlib.resources import files
from typing import NamedTuple

import yaml

from metaprobe.report.methods import METHODS


class Terms(NamedTuple):
    """The content of a `terms.yaml`.

    Attributes
    ----------
    words : the meaning of each term that a section or a finding uses.
    columns : the meaning of each column, by its name or by "table.name".
    methods : for a table, the method of each column that is not named by its method's key.
    paper : for a table, the measures that a paper would print, with spaces between them. The
        measure that decides a verdict comes first.
    if_empty : for a table that can have no rows, why that is.
    named_by_users : for a table whose columns have users' names, what those columns hold.
    """

    words: dict[str, str]
    columns: dict[str, str]
    methods: dict[str, dict[str, str]]
    paper: dict[str, str]
    if_empty: dict[str, str]
    named_by_users: dict[str, str]

    @classmethod
    def of(cls, *packages: str) -> "Terms":
        """A later package's definitions replace an earlier one's."""
        found = cls({}, {}, {}, {}, {}, {})
        for path in (files(package) / "terms.yaml" for package in packages):
            if path.is_file():
                for part, entries in yaml.safe_load(path.read_text(encoding="utf-8")).items():
                    getattr(found, part).update(entries)
        return found

    def printed(self, table: str) -> list[str]:
        """A part of a table, such as "suspects-trec", has the entry that its name starts with."""
        starts = (key for key in self.paper if f"{table}-".startswith(f"{key}-"))
        return next((self.paper[key].split() for key in starts), [])

    def method(self, table: str, column: str) -> str | None:
        """The key of the method that a column is about, if it is about one."""
        key = self.methods.get(table, {}).get(column, column)
        return key if key in METHODS else None

    def meaning(self, table: str, column: str) -> str | None:
        if meaning := self.columns.get(f"{table}.{column}", self.columns.get(column)):
            return meaning
        if method := self.method(table, column):
            return METHODS[method].meaning
        if end := re.search(r"(?:^|_)(low|high)$", column):
            return f"The {end[1]} end of the interval."
        if column.startswith("published_"):
            return "The figure in the paper that this study repeats."
        if column.startswith("other_"):
            return f"The {column.removeprefix('other_')} that it is compared with."
        return None
