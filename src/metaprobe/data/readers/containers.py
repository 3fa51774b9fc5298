"""Opening compressed files, with a limit so that a small one cannot exhaust the memory."""

import re
import zipfile
from pathlib import Path

from metaprobe.foundation.errors import InputError

MAX_RATIO = 100  # ordinary text is compressed 3 to 30 times
ALWAYS_ALLOWED = 256_000_000  # bytes
# By a file's first bytes. zstd may begin with a frame that is to be skipped, as pzstd writes it.
_COMPRESSIONS = {"gzip": rb"\x1f\x8b", "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18"}


def read_bytes(path: Path) -> bytes:
    """The content of a file, which may be compressed with gzip or zstd."""
    import pyarrow as pa

    try:
        content = path.read_bytes()
        kind = next((k for k, start in _COMPRESSIONS.items() if re.match(start, content)), None)
        if kind is None:
            return content
        parts, size = [], 0
        with pa.input_stream(pa.py_buffer(content), compression=kind) as stream:
            while part := stream.read(2**24):
                require_expansion(path, size := size + len(part))
                parts.append(part)
        return b"".join(parts)
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error}). Check the path and the file.") from None


def require_zip_expansion(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        require_expansion(path, sum(member.file_size for member in archive.infolist()))


def expansion_limit(path: Path) -> int:
    return max(ALWAYS_ALLOWED, MAX_RATIO * path.stat().st_size)


def require_expansion(path: Path, size: int) -> None:
    """Refuse a file whose content has at least `size` bytes, if that is too many."""
    if size > (limit := expansion_limit(path)):
        raise InputError(
            f"{path} expands to over {limit / 1e6:,.0f} MB. The limit is {MAX_RATIO} times a "
            f"file's own size, or {ALWAYS_ALLOWED / 1e6:.0f} MB if that is more. If it really "
            "holds so much, save it in a plain form, such as JSON Lines or .npy."
        )
