"""How a user names the columns of a table in the config."""

from typing import Any, Literal

from pydantic import Field, field_validator, model_validator

from metaprobe.foundation.schema import Names, Section

OPTIONAL_ROLES = ("text_pair", "group", "split", "id")
PAIR_ROLES = ("corrupt", "answer", "wrong", "spans")  # of the pairs of texts that are patched


class Columns(Section):
    """The name of the column that plays each role."""

    text: str = "text"
    vectors: str | None = None  # the array that holds them, in a file of ready vectors
    label: str = "label"
    labels: list[str] = Field(default=[])  # what a list that is given as `label` becomes
    id: str | None = None
    text_pair: str | None = None
    group: str | None = None
    split: str | Literal[False] | None = None  # None follows a column named "split"
    sentence: str | None = None
    index: str = "index"
    start: str = "start"
    end: str = "end"
    head_start: str = "head_start"
    head_end: str = "head_end"
    tail_start: str = "tail_start"
    tail_end: str = "tail_end"
    corrupt: str | None = None
    answer: str = "answer"
    wrong: str = "wrong"
    spans: Names = Field(default=[])

    @property
    def named(self) -> set[str]:
        """The roles whose columns are not the default ones."""
        return set(self.model_dump(exclude_defaults=True))

    @model_validator(mode="before")
    @classmethod
    def _several_labels(cls, given: Any) -> Any:
        if not (isinstance(given, dict) and isinstance(given.get("label"), list)):
            return given
        return {"labels" if role == "label" else role: name for role, name in given.items()}

    @field_validator("split", mode="before")
    @classmethod
    def _null_means_none(cls, given: Any) -> Any:
        return False if given is None else given
