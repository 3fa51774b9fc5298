"""Downloads that are checksummed, retried, atomic and cached."""

import hashlib
import os
from pathlib import Path

from metaprobe.foundation.errors import InputError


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

    name = pooch.utils.unique_file_name(url)
    folder = os.environ.get("METAPROBE_CACHE") or pooch.os_cache("metaprobe")
    cache = pooch.create(folder, "", registry={name: None}, urls={name: url}, retry_if_failed=2)
    try:
        path = Path(cache.fetch(name))
    except OSError as error:
        raise InputError(f"Could not download {url} ({type(error).__name__}). {remedy}") from error
    if pin and not matches(path, pin):  # checked here, because pooch knows no git blob ids
        path.unlink()
        raise InputError(f"The download of {url} does not match its checksum, {pin}. {remedy}")
    return path
