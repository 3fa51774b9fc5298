"""How a user describes a task's files in the config."""

import codecs
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from metaprobe.data.example import MISSING, Unit
from metaprobe.data.formats import FORMATS
from metaprobe.schema import Section

FormatName: Any = Literal[tuple(FORMATS)]


class Columns(Section):
    """The name of the column that plays each role."""

    text: str = "text"
    label: str = "label"
    index: str = "index"
    start: str = "start"
    end: str = "end"
    head_start: str = "head_start"
    head_end: str = "head_end"
    tail_start: str = "tail_start"
    tail_end: str = "tail_end"


class TaskSpec(Section):
    """A task: the user's files or, with no `train`, a catalogue task of the same name."""

    train: str | None = None
    test: str | None = None
    format: FormatName | None = None
    unit: Unit | None = None
    columns: Columns = Columns()
    offsets: Literal["words", "characters"] = "words"
    encoding: str | None = None
    quoted: bool | None = None
    strip: bool | None = None
    ignore_labels: list[str] = Field(default=[])
    empty_nodes: bool = False
    train_labels: str | None = None
    test_labels: str | None = None
    test_fraction: float = Field(default=0.2, ge=0, lt=1)
    max_train: int | None = Field(default=None, ge=2)
    max_test: int | None = Field(default=None, ge=1)

    @field_validator("ignore_labels", mode="before")
    @classmethod
    def _labels_as_written(cls, given: Any) -> Any:
        labels = given if isinstance(given, list) else [given]
        labels = [MISSING if label in (None, "") else label for label in labels]
        return [str(label).lower() if isinstance(label, bool) else label for label in labels]

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            "".encode(name or "utf-8")  # refuses codecs that are not for text, such as hex
            return name and codecs.lookup(name).name
        except LookupError:
            raise ValueError(f"{name!r} is not an encoding that Python knows") from None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.train is None:
            if extra := self.model_fields_set - {"max_train", "max_test"}:
                raise ValueError(f"{', '.join(sorted(extra))} needs `train`, the path of a file")
            return self
        if self.task_unit not in (allowed := FORMATS[self.file_format].units):
            raise ValueError(f"set `unit` to {' or '.join(allowed)} for {self.file_format} files")
        unused = sorted(self.columns.model_fields_set - set(self.roles))
        if self.task_unit == "sentence" and self.offsets == "characters":
            unused.append("offsets")
        if unused:
            raise ValueError(
                f"a {self.task_unit} task that counts {self.offsets} has no use for "
                f"{', '.join(unused)}. Set `unit` and `offsets` to match, or remove those keys"
            )
        return self

    @property
    def file_format(self) -> str:
        suffix = Path((self.train or "").lower().removesuffix(".gz")).suffix
        implied = next((name for name, kind in FORMATS.items() if suffix in kind.suffixes), None)
        known = self.format or ("vectors" if self.train_labels else implied)
        if known is None:
            raise ValueError(
                f"the format of {self.train} is not clear from its name; set `format` to one of "
                f"{', '.join(FORMATS)}"
            )
        return known

    @property
    def task_unit(self) -> Unit:
        only_tokens = FORMATS[self.file_format].units == ("token",)
        return self.unit or ("token" if only_tokens else "sentence")

    @property
    def roles(self) -> list[str]:
        """The `columns` that the task reads: its text, its label, then any positions."""
        positions = {
            "sentence": [],
            "token": ["index"] if self.offsets == "words" else ["start", "end"],
            "span": ["start", "end"],
            "span_pair": ["head_start", "head_end", "tail_start", "tail_end"],
        }
        return ["text", "label", *positions[self.task_unit]]

    @property
    def strips(self) -> bool:
        """Whether outer white space is trimmed. In a delimited table it is usually just layout."""
        return self.file_format in ("csv", "tsv") if self.strip is None else self.strip

    @property
    def unused_keys(self) -> list[str]:
        """The keys that were given, but mean nothing for these files."""
        particular = {key for kind in FORMATS.values() for key in kind.keys}
        unused = particular - set(FORMATS[self.file_format].keys)
        unused.add("test_fraction" if self.test else "test_labels")
        return sorted(unused & self.model_fields_set)

    @property
    def files(self) -> list[str]:
        paths = (self.train, self.test, self.train_labels, self.test_labels)
        return [path for path in paths if path]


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
        return self

    @property
    def files(self) -> list[str]:
        return [path for path in (self.ambiguous, self.unambiguous, self.table) if path]
