"""Refusing work whose results would not fit on the disk."""

import shutil
from pathlib import Path

from metaprobe.foundation.errors import InputError


def require_disk(what: str, n_bytes: float, folder: Path, remedy: str) -> None:
    """The `folder` need not exist yet."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if n_bytes > (free := shutil.disk_usage(existing).free):
        raise InputError(
            f"{what} would take about {n_bytes / 1e9:,.1f} GB in {folder}, whose disk has "
            f"{free / 1e9:,.1f} GB free. {remedy}."
        )
