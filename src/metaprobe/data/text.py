"""From a file, as people really save it, to numbered lines."""

import gzip
import io
import logging
import zlib
from pathlib import Path

from bs4.dammit import UnicodeDammit

from metaprobe.data.containers import expansion_limit, require_expansion
from metaprobe.errors import InputError

MAX_LINE = 1_000_000  # characters
_REMEDY = "Save it as UTF-8, or set the task's `encoding`."

logger = logging.getLogger(__name__)


def read_text(path: Path, encoding: str | None = None) -> str:
    """The content of a plain or gzipped file, with `\\n` for every kind of line end."""
    try:
        content = path.read_bytes()
        if content.startswith(b"\x1f\x8b"):
            limit = expansion_limit(path)
            with gzip.open(io.BytesIO(content)) as stream:
                content = stream.read(limit + 1)
            require_expansion(path, len(content))
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path} cannot be read ({error}). Check the path and the file.") from None
    text = _decode_as(encoding, content, path) if encoding else _decode_unstated(content, path)
    if "\0" in text:
        raise InputError(f"{path} is not text in {encoding or 'a known encoding'}. {_REMEDY}")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _decode_as(encoding: str, content: bytes, path: Path) -> str:
    try:
        return content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content[: error.start].decode(encoding, "replace").count("\n") + 1
        raise InputError(
            f"{place(path, line)} is not text in {encoding} ({error.reason}). {_REMEDY}"
        ) from None


def _decode_unstated(content: bytes, path: Path) -> str:
    decoded = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"])
    if not (used := decoded.original_encoding or "utf-8").startswith("utf"):
        logger.warning(
            "%s is not UTF-8, and was read as %s. If that is wrong, set the task's `encoding`.",
            path,
            used,
        )
    return decoded.unicode_markup or ""


def read_lines(path: Path, encoding: str | None = None) -> list[str]:
    """The lines of a file, without their ends and without the blank ones at its end."""
    lines = read_text(path, encoding).split("\n")
    while lines and not lines[-1].strip():
        lines.pop()
    for number, line in enumerate(lines, 1):
        if len(line) > MAX_LINE:
            raise InputError(
                f"{place(path, number)} has {len(line):,} characters, and the limit is "
                f"{MAX_LINE:,}. Put one record on each line."
            )
    return lines


def filled_lines(path: Path, encoding: str | None = None) -> list[tuple[str, str]]:
    """The place and stripped content of each line that is not blank."""
    lines = enumerate(read_lines(path, encoding), 1)
    return [(place(path, number), line.strip()) for number, line in lines if line.strip()]


def place(path: Path, line: int) -> str:
    return f"{path}, line {line}"
