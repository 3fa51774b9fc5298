"""A step of a study, and what a result's stamp records of the step that made it.

The paths of results are relative to the study's folder, so that a study can be moved or renamed.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from metaprobe.foundation.artefacts import Stamp, stored_stamp
from metaprobe.foundation.digests import short_digest

MADE_FROM = "made_from"  # the key in a stamp's `info`
UPGRADED = "upgraded_from"  # in its place, if it was added later. No fingerprint covers this one
LINKING = "pick_layer"  # the rule whose output is a link to part of its input, stamp and all
STAMPED = (".json", ".parquet", ".safetensors")
_ORDERED = ("tests", "contrast", "domains")  # the mappings of a config whose order has a meaning


class Step(NamedTuple):
    """One job, as the config describes it.

    Attributes
    ----------
    parameters : its stage's version, and every value of the config that can change its result.
    results : its inputs that other steps make.
    files : its inputs that are the user's, as the config names them.
    temporary : whether its outputs are deleted once they have been used.
    """

    rule: str
    parameters: dict[str, Any]
    results: list[str]
    files: list[str]
    outputs: list[str]
    temporary: bool = False

    @property
    def digest(self) -> str:
        return short_digest([comparable(self.parameters), self.results, self.files])


def comparable(value: Any, key: str = "") -> Any:
    """A JSON value in a form that is equal for two configs only if they mean the same."""
    if not isinstance(value, dict):
        return value
    entries = {name: comparable(own, name) for name, own in value.items()}
    return [[name, own] for name, own in entries.items()] if key in _ORDERED else entries


def stamp_paths(path: Path) -> list[Path]:
    """The files that hold a result's stamps. A folder has several, and a page or a TSV has none."""
    if path.is_dir():
        return sorted(path.glob("[!.]*.json"))
    own = path.with_suffix(".json") if path.suffix == ".npy" else path
    return [own] if own.suffix in STAMPED and own.exists() and path.exists() else []


def stamps_at(path: Path) -> list[Stamp]:
    """Those that can be read. A damaged file is reported by the job that needs it."""
    return list(filter(None, map(stored_stamp, stamp_paths(path))))


def fingerprint(stamps: list[Stamp]) -> str:
    """It covers a result's content, its parameters and its notes, and so all its ancestors too."""
    described = []
    for stamp in stamps:
        info = {key: value for key, value in stamp.info.items() if key != UPGRADED}
        described.append([stamp.name, stamp.digest, stamp.parameters, stamp.lineage, info])
    return short_digest(described)


def origins(stamp: Stamp) -> dict[str, Any]:
    """What `made_from` gave for it. This is empty if an earlier release's is not yet upgraded."""
    return stamp.info.get(MADE_FROM) or stamp.info.get(UPGRADED, {})


def made_from(step: Step, folder: Path, checksums: Mapping[str, str]) -> dict[str, Any]:
    """What the step's outputs record, from its inputs as they are now.

    They record every ancestor, so that they can still be judged when an input has been deleted.
    Each has its fingerprint, and the digest of the step that made it.
    """
    results: dict[str, list] = {}
    files: dict[str, str] = {}
    direct = {}
    for path in step.results:
        if stamps := stamps_at(folder / path):
            own = origins(stamps[0])
            results |= own.get("results", {})
            files |= own.get("files", {})
            direct[path] = [fingerprint(stamps), own.get("step")]
    return {"step": step.digest, "results": results | direct, "files": files | dict(checksums)}
