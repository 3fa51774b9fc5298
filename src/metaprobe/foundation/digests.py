"""Checksums of the user's files, remembered so that a large file is read only once."""

import hashlib
import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from metaprobe.foundation.artefacts import PathLike, file_digest, write_text

ALWAYS_READ = 2**23  # bytes: a smaller file is hashed in milliseconds

Answer = TypeVar("Answer")


def file_digests(paths: Iterable[str], study_folder: PathLike) -> dict[str, str]:
    """Each file's SHA-256.

    A large file is read again whenever its size, its inode or either of its times differs. Tools
    that preserve a file's date set its modification time, but none can set its change time.
    """
    digests = {}
    for path in paths:
        if Path(path).stat().st_size < ALWAYS_READ:
            digests[path] = file_digest(path)
        else:
            digests[path] = remembered(study_folder, file_identity(path), file_digest, path)
    return digests


def file_identity(path: PathLike) -> list[int]:
    status = Path(path).stat()
    return [status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns]


def remembered(
    study_folder: PathLike, key: Any, compute: Callable[..., Answer], *arguments: Any
) -> Answer:
    """`compute(*arguments)`, kept in the study's cache under `key`. Both are JSON values."""
    name = hashlib.sha256(json.dumps([compute.__name__, key]).encode()).hexdigest()
    path = Path(study_folder, ".cache", f"{name}.json")
    with suppress(OSError, ValueError):
        return json.loads(path.read_bytes())
    answer = compute(*arguments)
    with suppress(OSError):  # the folder may be read-only, and the cache only saves time
        write_text(path, json.dumps(answer))
    return answer


def short_digest(content: Any) -> str:
    """The digest of a JSON value."""
    text = json.dumps(content, sort_keys=True)
    return hashlib.blake2b(text.encode(), digest_size=12).hexdigest()
