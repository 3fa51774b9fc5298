"""Opening a study that releases up to 0.2.0 ran, and that no run has upgraded since.

It has no recorded plan, so its files must show what it has. `upgrade` gives it one.
"""

from pathlib import Path
from typing import Any

from metaprobe.foundation.artefacts import Stamp, load_record, stored_stamp

_BY_SETTING = ("explanations", "directions", "suspects")
# Each method of `predict`: its file, and the file that shows it to have been tabulated.
_METHOD_FILES = {
    "metaprobe": ("explanations.parquet", "scores.parquet"),
    "linear": ("linear_probe.safetensors", "controls.parquet"),
    "nearest_hull": ("clusters.safetensors", "clusters.safetensors"),
    "robust": ("weights/robust.json", "weights/robust.json"),
    "ensemble": ("members/0.safetensors", "votes.safetensors"),
}


def implied_plan(folder: Path) -> dict[str, Any]:
    """The plan that `save_plan` would have stored, without the steps."""
    if (contents := folder / "contents.json").exists():
        results = load_record(contents, "contents")[0]["results"]
    else:
        results = [path.stem for path in sorted(folder.glob("tables/*.parquet"))] + [
            "/".join([kind, *path.parts[-4:-1]])
            for kind in _BY_SETTING
            for path in sorted(folder.glob(f"settings/*/*/*/{kind}.parquet"))
        ]
    tables = filter(None, map(stored_stamp, folder.glob("tables/*.parquet")))
    tabulated, fitted = {path for stamp in tables for path in table_sources(stamp)}, {}
    for own in folder.glob("settings/*/*/[0-9]*"):
        setting, methods = "/".join(own.parts[-3:]), {}
        for method, (name, shown) in _METHOD_FILES.items():
            is_wanted = not tabulated or f"settings/{setting}/{shown}" in tabulated
            if is_wanted and (own / name).exists():
                methods[method] = _voters(own) if method == "ensemble" else [name]
        if methods := {method: names for method, names in methods.items() if names}:
            fitted[setting] = methods
    return {"results": results, "fitted": fitted}


def _voters(setting: Path) -> list[str]:
    """The shards that voted, and none that an earlier ensemble left."""
    votes = stored_stamp(setting / "votes.safetensors")
    shards = sum(name.startswith("members") for name in votes.lineage) if votes else 0
    return [f"members/{shard}.safetensors" for shard in range(shards)]


def fault(folder: Path, path: str) -> str | None:
    """Why a result is out of date, as far as the stamps alone can show."""
    stamp = stored_stamp(folder / path)
    if not stamp:
        return None
    for source, digest in table_sources(stamp).items():
        if (found := stored_stamp(folder / source)) and found.digest != digest:
            return f"{source} has been made again since"
        if reason := fault(folder, source):
            return reason
    if path.startswith("settings/"):
        _, task, model, layer, *_ = path.split("/")
        names = f"tasks/{task}/examples.parquet", f"settings/{task}/{model}/{layer}/vectors.json"
        examples, vectors = ancestors = [stored_stamp(folder / name) for name in names]
        for name, found in zip(names, ancestors, strict=True):
            if found and stamp.lineage.get(found.name, found.digest) != found.digest:
                return f"{name} has been made again since"
        is_ready = vectors and "task" in vectors.parameters
        if is_ready and examples and vectors and examples.parameters != vectors.parameters:
            return f"{names[1]} belongs to another split of the task than {names[0]} holds"
    return None


def table_sources(stamp: Stamp) -> dict[str, str]:
    """A table's inputs, which it names as results/<study>/…, with their digests."""
    recorded = stamp.info.get("sources", {}) if stamp.kind == "table" else {}
    return {path.split("/", 2)[2]: digest for path, digest in recorded.items()}
