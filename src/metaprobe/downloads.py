"""Downloads that are checksummed, retried, atomic and cached."""

import hashlib
import os
import time
from pathlib import Path

from metaprobe.errors import InputError

ATTEMPTS = 3


def cache_folder() -> Path:
    import pooch

    return Path(os.environ.get("METAPROBE_CACHE") or pooch.os_cache("metaprobe"))


def matches(path: Path, pin: str) -> bool:
    """Whether a file has the checksum `sha256:<hex>` or the git blob id `git:<hex>`."""
    scheme, expected = pin.split(":")
    content = path.read_bytes()
    if scheme == "git":
        return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest() == expected
    return hashlib.sha256(content).hexdigest() == expected


def download(url: str, pin: str | None, remedy: str) -> Path:
    """The cached copy of `url`. `remedy` tells the user what to do if it cannot be had."""
    import pooch

    for attempt in range(ATTEMPTS):
        try:
            # pooch moves a download into place only once it is whole.
            path = Path(pooch.retrieve(url, known_hash=None, path=cache_folder()))
        except OSError as error:
            cause = type(error).__name__
        else:
            if pin is None or matches(path, pin):
                return path
            path.unlink()
            cause = f"it does not match its checksum, {pin}"
        time.sleep(0.5 * attempt)
    raise InputError(f"Could not download {url} ({cause}). {remedy}")
