"""How a user describes an ambiguity domain's files in the config."""

from typing import Self

from pydantic import model_validator

from metaprobe.data.columns import OPTIONAL_ROLES, Columns
from metaprobe.foundation.schema import Section


class DomainSpec(Section):
    """An ambiguity domain: two files with a sentence on each line, or one labelled table."""

    ambiguous: str | None = None
    unambiguous: str | None = None
    table: str | None = None
    columns: Columns = Columns()
    ambiguous_label: str = "ambiguous"

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        given = (bool(self.ambiguous), bool(self.unambiguous), bool(self.table))
        if given not in ((True, True, False), (False, False, True)):
            raise ValueError("give either `ambiguous` and `unambiguous`, or `table`")
        if roles := [role for role in OPTIONAL_ROLES if getattr(self.columns, role)]:
            raise ValueError(f"a domain has no use for `columns.{roles[0]}`. Remove it")
        return self

    @property
    def files(self) -> list[str]:
        return [path for path in (self.ambiguous, self.unambiguous, self.table) if path]
