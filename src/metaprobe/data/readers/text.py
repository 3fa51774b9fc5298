"""From a file, as people really save it, to numbered lines."""

import io
import re
from pathlib import Path

from metaprobe.data.readers.containers import read_bytes
from metaprobe.foundation.errors import InputError

MAX_LINE = 1_000_000  # characters


def read_text(path: Path, encoding: str | None = None) -> str:
    """The content of a plain or compressed file, with `\\n` for every kind of line end."""
    return re.sub(r"\r\n?", "\n", _decoded(path, encoding or "utf-8"))


def _decoded(path: Path, encoding: str) -> str:
    content = read_bytes(path)
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        raise _not_text(path, content[: error.start].decode(encoding), encoding) from None
    if "\0" in text:  # as in UTF-16 that is read a byte at a time
        raise _not_text(path, text.partition("\0")[0], encoding)
    return text.lstrip("\ufeff")


def _not_text(path: Path, before: str, encoding: str) -> InputError:
    line = len(re.findall(r"\r\n?|\n", before)) + 1
    return InputError(
        f"{place(path, line)} is not text in {encoding}. Save the file as UTF-8. Or, if it is a "
        "task's, set that task's `encoding`, such as cp1252, cp1251 or utf-16."
    )


def read_lines(path: Path, encoding: str | None = None, with_ends: bool = False) -> list[str]:
    """The lines of a file, without the blank ones at its end."""
    lines = io.StringIO(_decoded(path, encoding or "utf-8"), newline="").readlines()
    while lines and not lines[-1].strip():
        lines.pop()
    bare = [line.rstrip("\r\n") for line in lines]
    for number, line in enumerate(bare, 1):
        if len(line) > MAX_LINE:
            raise InputError(
                f"{place(path, number)} has {len(line):,} characters, and the limit is "
                f"{MAX_LINE:,}. Put one record on each line."
            )
    return lines if with_ends else bare


def filled_lines(path: Path, encoding: str | None = None) -> list[tuple[str, str]]:
    """The place and stripped content of each line that is not blank."""
    lines = enumerate(read_lines(path, encoding), 1)
    return [(place(path, number), line.strip()) for number, line in lines if line.strip()]


def place(path: Path, line: int) -> str:
    return f"{path}, line {line}"
