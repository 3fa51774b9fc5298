"""Files with one text on each line, as records."""

import re
from collections.abc import Iterator
from pathlib import Path

from metaprobe.data.formats import FORMATS
from metaprobe.data.readers.records import Record
from metaprobe.data.readers.text import place, read_lines
from metaprobe.data.spec import TaskSpec
from metaprobe.foundation.errors import InputError

_LABEL = re.compile(r"(?<!\S)__label__(\S+)\s*")


def plain_rows(path: Path, spec: TaskSpec) -> Iterator[Record]:
    for number, line in enumerate(read_lines(path, spec.encoding), 1):
        if line.strip():
            yield Record(place(path, number), (spec.column("text"),), [line])


def fasttext_rows(path: Path, spec: TaskSpec) -> Iterator[Record]:
    """A word that starts with `__label__` is a label, wherever in the line it stands."""
    for record in plain_rows(path, spec):
        labels = _LABEL.findall(line := record.values[0])
        if spec.labelled and not labels and spec.target != "multilabel":
            raise InputError(
                f"{record.origin} has no label such as __label__good, which every line of a "
                f"fastText file needs. If it is another kind, set `format` to one of "
                f"{', '.join(FORMATS)}."
            )
        text = _LABEL.sub("", line)
        text = text.rstrip() if _LABEL.fullmatch(line.split()[-1]) else text
        yield Record(record.origin, (*record.names, spec.columns.label), [text, labels or None])
