"""How far a compressed file may expand, so that a small one cannot exhaust the memory."""

from pathlib import Path

from metaprobe.foundation.errors import InputError

MAX_RATIO = 100  # ordinary text is compressed 3 to 30 times
ALWAYS_ALLOWED = 256_000_000  # bytes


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
