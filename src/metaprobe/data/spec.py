"""How a user describes a task's files in the config."""

import codecs
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, PrivateAttr, field_validator, model_validator

from metaprobe.data.columns import OPTIONAL_ROLES, PAIR_ROLES, Columns
from metaprobe.data.example import MISSING, Target, Unit
from metaprobe.data.formats import FORMATS, TABLES, TYPED, files_at, format_of, plain_suffix
from metaprobe.data.labels import whole_number
from metaprobe.data.notations import Decimal
from metaprobe.data.prompts import (
    TEXT,
    Pair,
    Prompt,
    Turns,
    columns_in,
    columns_in_answers,
    text_column,
    with_roles,
)
from metaprobe.foundation.schema import Name, Names, Section

FormatName: Any = Literal[tuple(FORMATS)]

_CATALOGUE_KEYS = {"max_train", "max_test", "tests", "corrections", "answers", "description"}
_CATALOGUE_KEYS |= set(Prompt._fields)
_KEYS_OF_PAIRS = {"description", "train", "format", "columns", "header", "sheet", "encoding"}
_KEYS_OF_PAIRS |= {"quoted", "strip", "template", "chat", "chat_options", "special_tokens"}
# The splits, and the other columns of the table that has a column for each test set.
_TAKEN_NAMES = ("train", "validation", "test", "task", "model", "layer", "method")


def _files_by_label(given: Any) -> Any:
    """In the order of the labels, so that the order in a config changes no result."""
    if isinstance(given, dict):
        if not given or not all(isinstance(path, str) for path in given.values()):
            raise ValueError("give the path of a file, or a path for each label")
        return dict(sorted((str(_as_written(label)), path) for label, path in given.items()))
    if given is not None and not isinstance(given, str | int | float):
        raise ValueError("give the path of one file, or a path for each label")
    return given


Files = Annotated[str | dict[str, str], BeforeValidator(_files_by_label)]


def _paths(files: Files | None) -> list[str]:
    return list(files.values()) if isinstance(files, dict) else [files] if files else []


class TestFile(Section):
    """A named test set. `columns`, `header` and `sheet`, if given, take the place of the task's."""

    file: Files
    labels: str | None = None
    columns: Columns | None = None
    header: bool | None = None
    sheet: str | None = None


_path_alone = BeforeValidator(lambda given: {"file": given} if isinstance(given, str) else given)


class TaskSpec(Section):
    """A task: the user's files or, with no `train`, a catalogue task of the same name."""

    is_test: ClassVar[bool] = False
    labelled: ClassVar[bool] = True

    _label: str | None = PrivateAttr(None)

    description: str | None = None
    train: Files | None = None
    test: Files | None = None
    tests: dict[Name, Annotated[TestFile, _path_alone]] = Field(default={})
    format: FormatName | None = None
    unit: Unit | None = None
    target: Target | None = None
    decimal: Decimal | None = None
    separator: str | None = Field(default=None, min_length=1)
    corrections: Names = Field(default=[])
    answers: dict[str, str | Annotated[list[str], Field(min_length=1)]] | None = None
    columns: Columns = Columns()
    splits: dict[Literal["train", "validation", "test"], list[str]] = Field(default={})
    header: bool = True
    sheet: str | None = None
    contrast: dict[str, str] = Field(default={})
    template: str | None = None
    chat: bool = False
    special_tokens: bool = False
    turns: Turns = "all"
    chat_options: dict[str, Any] | None = None
    pair: Pair = "auto"
    offsets: Literal["words", "characters", "code_points", "utf16"] = "words"
    encoding: str | None = None
    quoted: bool | None = None
    strip: bool | None = None
    ignore_labels: list[str] | None = None
    empty_nodes: bool = False
    train_labels: str | None = None
    test_labels: str | None = None
    layer_axis: Literal[0, 1] | None = None
    numbering: Literal["none", "rows", "columns", "both"] | None = None
    test_fraction: float = Field(default=0.2, ge=0, lt=1)
    max_train: int | None = Field(default=None, ge=2)
    max_test: int | None = Field(default=None, ge=1)

    @field_validator("ignore_labels", mode="before")
    @classmethod
    def _labels_as_written(cls, given: Any) -> Any:
        labels = given if isinstance(given, list) else [given]
        return [_as_written(MISSING if label in (None, "") else label) for label in labels]

    @field_validator("contrast", mode="before")
    @classmethod
    def _contrast_labels(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        if given and len(set(map(str, given.values()))) < max(2, len(given)):
            raise ValueError("give two labels or more, each with a column of its own")
        return {_as_written(label): column for label, column in given.items()}

    @field_validator("answers", mode="before")
    @classmethod
    def _answer_labels(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        listed = (found if isinstance(found, list) else [found] for found in given.values())
        if any(isinstance(answer, bool) for answers in listed for answer in answers):
            raise ValueError('put each answer in quotes, as in " yes"')
        return {_as_written(label): answer for label, answer in given.items()}

    @field_validator("splits", mode="before")
    @classmethod
    def _split_values(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        lists = {name: own if isinstance(own, list) else [own] for name, own in given.items()}
        found = {name: [split_key(value) for value in own] for name, own in lists.items()}
        values = [value for own in found.values() for value in own]
        if len(set(values)) < len(values):
            raise ValueError("a value stands for two splits. Give each split its own")
        return found

    @field_validator("tests")
    @classmethod
    def _test_names(cls, tests: dict[str, TestFile]) -> dict[str, TestFile]:
        if taken := [name for name in tests if name in _TAKEN_NAMES]:
            raise ValueError(f"the name {taken[0]!r} has a meaning already. Choose another")
        return tests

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
            if extra := self.model_fields_set - _CATALOGUE_KEYS:
                raise ValueError(f"{', '.join(sorted(extra))} needs `train`, the path of a file")
            self._check_table_keys("a catalogue task")
            return self
        if self.task_unit not in (allowed := FORMATS[self.file_format].units):
            raise ValueError(f"set `unit` to {' or '.join(allowed)} for {self.file_format} files")
        self._require_named_columns_used()
        self._check_pair_keys()
        used = {*PAIR_ROLES, "text", "vectors", "label", "labels", *OPTIONAL_ROLES, *self.positions}
        if self.task_unit == "token":
            used.add("sentence")
        unused = sorted(self.columns.model_fields_set - used)
        if self.task_unit == "sentence" and self.offsets != "words":
            unused.append("offsets")
        if unused:
            raise ValueError(
                f"a {self.task_unit} task that counts {self.offsets} has no use for "
                f"{', '.join(unused)}. Set `unit` and `offsets` to match, or remove those keys"
            )
        if self.columns.labels and not self.has_values:
            raise ValueError("several label columns need `target: continuous` or `multilabel`")
        if self.has_values and (self.contrast or isinstance(self.train, dict) or self.corrections):
            raise ValueError(
                "`contrast`, `corrections` and a file for each label are for classes, and not for "
                f"`target: {self.target}`"
            )
        if self.contrast and self.task_unit != "sentence":
            raise ValueError("`contrast` compares whole sentences. Remove `unit`")
        if self.file_format == "vectors" and self.prompt != Prompt():
            raise ValueError(
                "ready vectors have no text for `template`, `chat`, `turns` or their like"
            )
        if {"label", *self.label_columns} & set(self.prompt.other_columns) and not self.contrast:
            raise ValueError("`template` would show the model the label. Take that column out")
        takes_file_labels = self.file_format in (*TABLES, "vectors") and not self.train_labels
        if isinstance(self.train, dict) and (self.contrast or not takes_file_labels):
            raise ValueError(
                "with a file for each label, the files must be tables, lines of text or ready "
                "vectors, with no `contrast` and no `train_labels`"
            )
        if self.file_format not in TABLES:
            self._check_table_keys(f"the format {self.file_format}")
        return self

    def _require_named_columns_used(self) -> None:
        """A table's positions are checked once its shape is known, when it is read."""
        named, source = self.columns.named, f"the format {self.file_format}"
        read = (
            named - {"vectors"}
            if (roles := FORMATS[self.file_format].roles) is None
            else set(roles)
        )
        if self.contrast:
            read, source = read - {"text", "label"}, "a task with `contrast`"
        elif isinstance(self.train, dict):
            read, source = read - {"label", "labels"}, f"{source}, with a file for each label,"
        if unread := sorted(named - read - set(OPTIONAL_ROLES)):
            raise ValueError(f"{source} has no use for `columns.{unread[0]}`. Remove it")
        for key, target in (("decimal", "continuous"), ("separator", "multilabel")):
            if getattr(self, key) and self.target != target:
                raise ValueError(f"`{key}` is for `target: {target}`. Set that, or remove it")

    def _check_pair_keys(self) -> None:
        if not self.columns.corrupt:
            if roles := sorted(self.columns.named & set(PAIR_ROLES)):
                raise ValueError(f"`columns.{roles[0]}` is for pairs. Name `columns.corrupt` too")
            return
        if isinstance(self.train, dict) or self.columns.corrupt == self.column(TEXT):
            raise ValueError("give one table, with a column for each of a pair's two texts")

    def _check_table_keys(self, source: str) -> None:
        """Refuse the keys that name columns, for data that has none."""
        roles = ["text_pair"] if self.train and self.file_format == "vectors" else OPTIONAL_ROLES
        keys = [f"`columns.{role}`" for role in (*roles, "corrupt") if getattr(self.columns, role)]
        keys += [f"{{{name}}} in `template`" for name in columns_in(self.template) if name != TEXT]
        keys += [f"{{{name}}} in `answers`" for name in self.answer_columns]
        if self.contrast:
            keys.append("`contrast`")
        if keys:
            raise ValueError(f"{keys[0]} needs a table with named columns, and not {source}")
        _ = self.prompt  # checks the template

    @property
    def path(self) -> str:
        """The training file, or the first of them."""
        return next(iter(_paths(self.train)), "")

    @property
    def has_values(self) -> bool:
        """Whether an example has a row of numbers or a set of labels, and not one class."""
        return self.target not in (None, "classes")

    @property
    def label_columns(self) -> list[str]:
        return self.columns.labels or [self.columns.label]

    @property
    def file_label(self) -> str | None:
        """The label of all the file's examples, in a task that has a file for each label."""
        return self._label

    @property
    def file_format(self) -> str:
        if known := self.format or ("vectors" if self.train_labels else format_of(self.path)):
            return known
        is_plain = self.unit is None and self.header and self.columns == Columns()
        if is_plain and plain_suffix(self.path) in (".txt", ".train"):
            return "lines" if isinstance(self.train, dict) else "fasttext"
        if not Path(self.path).is_file() and not plain_suffix(self.path):
            return "arrow"  # a study is also opened where its folder of examples is not at hand
        raise ValueError(
            f"the format of {self.path} is not clear from its name; set `format` to one of "
            f"{', '.join(FORMATS)}"
        )

    @property
    def task_unit(self) -> Unit:
        """With no `unit`, a table of tags or of edge-probing targets shows its own once read."""
        return self.unit or FORMATS[self.file_format].default_unit

    @property
    def positions(self) -> list[str]:
        """The roles of the columns that say where an example's targets are."""
        return {
            "sentence": [],
            "token": ["index"] if self.offsets == "words" else ["start", "end"],
            "span": ["start", "end"],
            "span_pair": ["head_start", "head_end", "tail_start", "tail_end"],
        }[self.task_unit]

    def column(self, role: str) -> str:
        is_open = role == TEXT and self.columns.text == TEXT and not self.contrast
        return text_column(self.template) if is_open else getattr(self.columns, role)

    @property
    def wanted_columns(self) -> list[str]:
        """The names by which the header of a table is found."""
        main = [self.column(TEXT), *([] if self.file_label else self.label_columns)]
        if corrupt := self.columns.corrupt:
            main = [self.column(TEXT), corrupt, self.columns.answer, self.columns.wrong]
        optional = map(self.column, (*OPTIONAL_ROLES, "sentence"))
        names = [*(self.contrast.values() or main), *optional, *self.prompt.other_columns]
        return list(dict.fromkeys(filter(None, [*names, None if self.labelled else TEXT])))

    @property
    def answer_columns(self) -> list[str]:
        return columns_in_answers(self.answers) if self.labelled else []

    @cached_property
    def prompt(self) -> Prompt:
        text = self.column(TEXT) if self.train and self.file_format in TABLES else TEXT
        template = self.template and with_roles(self.template, text, self.columns.text_pair)
        given = Prompt._make(getattr(self, name) for name in Prompt._fields)
        return given._replace(template=template or None)

    @property
    def ignored(self) -> list[str]:
        return self.ignore_labels or []

    @property
    def strips(self) -> bool:
        """Whether the white space around a text is trimmed, unless its cell is in quotes."""
        return self.file_format in TYPED if self.strip is None else self.strip

    @property
    def unused_keys(self) -> list[str]:
        """The keys that were given, but mean nothing for these files."""
        particular = {key for kind in FORMATS.values() for key in kind.keys}
        unused = particular - set(FORMATS[self.file_format].keys)
        unused.add("test_fraction" if self.test else "test_labels")
        if self.file_format == "vectors" or self.columns.split is not None:
            unused.discard("columns")
        return sorted(unused & self.model_fields_set)

    @property
    def keys_unused_by_pairs(self) -> list[str]:
        """The keys that were given, and would mean nothing if these were pairs for patching."""
        roles = self.columns.named - {*PAIR_ROLES, "text", "group", "id"}
        return sorted([*self.model_fields_set - _KEYS_OF_PAIRS, *(f"columns.{r}" for r in roles)])

    @property
    def files(self) -> list[str]:
        further = (own for test in self.tests.values() for own in (test.file, test.labels))
        given = (
            self.train,
            self.test,
            self.train_labels,
            self.test_labels,
            *further,
            *self.corrections,
        )
        return [file for own in given for path in _paths(own) for file in files_at(path)]

    def for_label(self, label: str, path: str) -> "TaskSpec":
        """The settings with which to read one label's file."""
        is_alike = plain_suffix(path) == plain_suffix(self.path) or self.format
        kind = self.file_format if is_alike else format_of(path) or "lines"
        spec = self.model_copy(update={"train": path, "format": kind})
        spec._label = label
        return spec

    def for_test(self, test: TestFile, unit: str, labelled: bool = True) -> "TaskSpec":
        """The settings with which to read another file of this task, whose examples are `unit`s.

        Its own suffix gives its format, unless that is the training file's suffix too.
        """
        own, implied = self.train and self.file_format, format_of(_paths(test.file)[0])
        if isinstance(test.file, dict) and not (implied or self.format or own == "vectors"):
            implied = "lines"
        # Ready vectors and token columns may be in files that are named like tables.
        is_stated = own == "vectors" or (self.format and implied in ("csv", "tsv"))
        is_alike = is_stated or implied == format_of(self.path)
        columns = (test.columns or self.columns).model_copy(update={"split": False})
        columns = columns if labelled else columns.model_copy(update={"group": None})
        values: Any = {name: getattr(self, name) for name in TaskSpec.model_fields} | {
            "train": test.file,
            "train_labels": test.labels,
            "format": (own if is_alike else implied) or own or "tsv",
            "unit": None if unit == "vector" else unit,
            "columns": columns,
            "header": self.header if test.header is None else test.header,
            "sheet": test.sheet or self.sheet,
            "splits": {},
            "contrast": {} if test.columns or isinstance(test.file, dict) else self.contrast,
            "template": self.prompt.template if test.columns else self.template,
        }
        return (TestSpec if labelled else NewTextSpec).model_construct(**values)


class TestSpec(TaskSpec):
    """A task's settings for a test file, which need not have the column of groups."""

    is_test = True


class NewTextSpec(TestSpec):
    """A task's settings for a file to be labelled, which need not have labels."""

    labelled = False


def _as_written(label: Any) -> Any:
    """YAML reads `true` as a Boolean."""
    return str(label).lower() if isinstance(label, bool) else label


def split_key(value: Any) -> str:
    """A cell of the column of splits, or a value of `splits`, as the two are compared."""
    return whole_number("" if value is None else str(value).strip().lower())
