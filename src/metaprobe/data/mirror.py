"""Where a public corpus's files come from: the folder in `METAPROBE_DATA`, or a pinned download."""

import csv
import os
from functools import cache
from pathlib import Path
from typing import NamedTuple

from metaprobe.foundation.artefacts import file_digest
from metaprobe.foundation.downloads import download, matches

# The SHA-256 of the copy of STREUSLE's training file that docs/corpora.md describes. It is not the
# published file byte for byte, but is known to give the published figures.
VERIFIED_COPIES = {"ba4d103dfc940692013452683804efe1651e803ac6566369ad5397dfc72fb980"}


class Pin(NamedTuple):
    file: str  # <corpus>/<name>
    pin: str
    url: str


@cache
def pins(corpus: str) -> list[Pin]:
    with Path(__file__).with_name("pins.tsv").open(encoding="utf-8") as table:
        rows = [Pin(**row) for row in csv.DictReader(table, delimiter="\t")]
    return [row for row in rows if row.file.startswith(f"{corpus}/")]


def locate(pin: Pin) -> Path:
    """The user's copy of the file if there is one, or else the downloaded one."""
    folder = os.environ.get("METAPROBE_DATA")
    remedy = f"Save it as <folder>/{pin.file} and set METAPROBE_DATA=<folder>."
    if folder:
        remedy = f"Save it as {Path(folder) / pin.file}."
    return _supplied(pin) or download(pin.url, pin.pin, remedy)


def departures(corpus: str) -> dict[str, str]:
    """The real SHA-256 of each file that the user supplied and that differs from its pin."""
    supplied = ((pin, _supplied(pin)) for pin in pins(corpus))
    return {
        pin.file: file_digest(path) for pin, path in supplied if path and not matches(path, pin.pin)
    }


def _supplied(pin: Pin) -> Path | None:
    folder = os.environ.get("METAPROBE_DATA")
    return Path(folder, pin.file) if folder and Path(folder, pin.file).is_file() else None
