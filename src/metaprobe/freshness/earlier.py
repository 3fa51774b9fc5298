"""Judging the results of releases up to 0.2.0, whose stamps do not list their inputs.

They have their parameters, the digests of their ancestors by kind, and some checksums.
"""

from collections.abc import Iterator
from pathlib import Path

from metaprobe.artefacts import Stamp, load_record, stored_stamp
from metaprobe.encoders.files import is_model_file
from metaprobe.freshness.judge import Freshness
from metaprobe.freshness.steps import Step

_FETCHED = ("fetch_corpus", "fetch_model")


def faults(freshness: Freshness, step: Step, stamp: Stamp) -> Iterator[str]:
    """What shows that the result is out of date."""
    folder = freshness.folder
    if stamp.kind == "model":
        recorded = _model_checksums(load_record(folder / step.outputs[0], "model")[0])
        yield from freshness.changed_files(step.files, recorded)
        yield from (f"{p} is no longer part of the model" for p in recorded if p not in step.files)
    elif stamp.kind == "examples":
        yield from freshness.changed_files(step.files, stamp.info["sha256"])
    elif stamp.info.get("module_sha256"):
        yield from freshness.changed_files(step.files, stamp.info["module_sha256"])
    digests = stamp.lineage | _sources(stamp)
    for path in step.results:
        for source in freshness.stamps(path):
            recorded_digest = digests.get(path, digests.get(source.name, source.digest))
            if recorded_digest != source.digest or _was_fetched_since(folder / path, source, stamp):
                yield f"{path} has been made again since"
    if step.rule.startswith("transfer"):
        yield from _transfer_faults(freshness, step, stamp)


def doubts(freshness: Freshness, step: Step, stamp: Stamp) -> Iterator[str]:
    """What the stamp cannot show. A run makes such a result again, but it can still be read."""
    if stamp.kind == "table":
        yield "its stamp does not list all its inputs"
    known: set[str] = set()
    for path in step.results:
        if freshness.step_of(path).rule in _FETCHED:
            continue
        sources = freshness.stamps(path)
        if not (freshness.folder / path).exists():
            yield f"{path} is gone, and the stamp does not say how that was made"
        elif not sources:  # it is damaged, which the job that reads it will report
            known.update(stamp.lineage)
        elif stamp.lineage and not any(source.name in stamp.lineage for source in sources):
            yield f"it was not made from {path}"
        known.update(name for source in sources for name in (source.name, *source.lineage))
    for name in stamp.lineage.keys() - known:
        yield f"it was made from {name}, which is no longer among its inputs"


def fault_without_plan(folder: Path, path: str) -> str | None:
    """Why a result is out of date, in a study that no later release has run and planned."""
    stamp = stored_stamp(folder / path)
    if not stamp:
        return None
    for source, digest in _sources(stamp).items():
        if (found := stored_stamp(folder / source)) and found.digest != digest:
            return f"{source} has been made again since"
        if reason := fault_without_plan(folder, source):
            return reason
    if path.startswith("settings/"):
        _, task, model, layer, *_ = path.split("/")
        names = f"tasks/{task}/examples.parquet", f"settings/{task}/{model}/{layer}/vectors.json"
        examples, vectors = ancestors = [stored_stamp(folder / name) for name in names]
        for name, found in zip(names, ancestors, strict=True):
            if found and stamp.lineage.get(found.name, found.digest) != found.digest:
                return f"{name} has been made again since"
        is_ready = examples and vectors and "task" in vectors.parameters
        if is_ready and examples and vectors and examples.parameters != vectors.parameters:
            return f"{names[1]} belongs to another split of the task than {names[0]} holds"
    return None


def tabulated(folder: Path) -> set[str]:
    """The results that the study's tables were made from."""
    stamps = filter(None, map(stored_stamp, folder.glob("tables/*.parquet")))
    return {path for stamp in stamps for path in _sources(stamp)}


def _sources(stamp: Stamp) -> dict[str, str]:
    """A table's inputs, which it names as results/<study>/…, with their digests."""
    recorded = stamp.info.get("sources", {}) if stamp.kind == "table" else {}
    return {path.split("/", 2)[2]: digest for path, digest in recorded.items()}


def _model_checksums(record: dict) -> dict[str, str]:
    return {path: digest for path, digest in record["sha256"].items() if is_model_file(path)}


def _was_fetched_since(path: Path, source: Stamp, stamp: Stamp) -> bool:
    """Whether a corpus or a model is no longer the one that the result was made from."""
    if source.kind == "corpus":
        checksums = load_record(path / "source.json", "corpus")[0]["sha256"]
        return not checksums.items() <= stamp.info["sha256"].items()
    if source.kind == "model":
        record = load_record(path, "model")[0]
        is_same_commit = record["local"].get("revision") == stamp.info.get("revision")
        return not is_same_commit or _model_checksums(record) != _model_checksums(stamp.info)
    return False


def _transfer_faults(freshness: Freshness, step: Step, stamp: Stamp) -> Iterator[str]:
    """Transferred weights have no lineage. They list the votes of each setting, and their `k`."""
    k = load_record(freshness.folder / step.outputs[0], "weights")[0]["k"]
    sources = [source for path in step.results for source in freshness.stamps(path)]
    votes = [source.digest for source in sources if source.kind == "votes"]
    if votes and votes != [source["votes"] for source in stamp.info["sources"].values()]:
        yield "it was learned from other votes than the training group has now"
    if any(source.parameters.get("k", k) != k for source in sources):
        yield f"`k` was {k}"
