"""Gathering the settings' results into tables, and the tables into the report."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from metaprobe import artefacts
from metaprobe.data.review import label_notes
from metaprobe.errors import CONSTANT_LAYER, Note
from metaprobe.pipeline.corrections import FIRST_VERSION
from metaprobe.report import tables
from metaprobe.report.catalogue import TABLES
from metaprobe.report.formats import to_latex, to_tsv
from metaprobe.report.tables import Key, Tables
from metaprobe.stages.job import Job


def list_results(job: Job) -> None:
    """Record what the config asks for, and remove the tables that it no longer does."""
    wanted = job.params["results"]
    for name in {name for family in TABLES.values() for name in family} - set(wanted):
        for suffix in (".parquet", ".tsv", ".tex"):
            (job.study_folder / "tables" / f"{name}{suffix}").unlink(missing_ok=True)
    artefacts.save_record(job.output("contents"), {"results": wanted}, job.stamp("contents"))


def tabulate(job: Job) -> None:
    family = job.params["family"]
    built = _BUILDERS[family](job)
    inputs = (paths for role, paths in job.inputs.items() if role not in ("contents", "matrices"))
    files = (path for paths in inputs for path in paths if Path(path).is_file())
    sources = {path: artefacts.read_stamp(path).digest for path in files}
    for (name, caption), path in zip(
        TABLES[family].items(), map(Path, job.outputs["tables"]), strict=True
    ):
        artefacts.save_table(path, built[name], job.stamp("table", name, sources=sources))
        artefacts.write_text(path.with_suffix(".tsv"), to_tsv(built[name]))
        artefacts.write_text(path.with_suffix(".tex"), to_latex(built[name], caption))


def write_report(job: Job) -> None:
    import yaml

    from metaprobe.report.page import Report, stage_costs

    def clusters(part: Job) -> Any:
        return part.arrays("clusters"), part.info("clusters")["classes"]

    stamps = {Path(path).parts[-3]: artefacts.read_stamp(path) for path in job.inputs["vectors"]}
    stamps |= {Path(path).name: _pass_stamp(path) for path in job.inputs["passes"]}
    paths = [Path(path) for path in job.inputs["tables"] if path.endswith(".parquet")]
    page, drawings = Report(
        study=job.params["config"]["study"],
        config=yaml.safe_dump(
            job.params["config"], sort_keys=False, default_flow_style=None, allow_unicode=True
        ),
        tables={path.stem: artefacts.load_table(path, "table")[0] for path in paths},
        clusters={name: clusters(job.within(name)) for name in job.settings("clusters")},
        explanations={n: job.within(n).table("explanations") for n in job.settings("explanations")},
        revisions={m: s.info["revision"] for m, s in stamps.items() if s.info.get("revision")},
        costs=stage_costs(job.output("page").with_name("benchmarks")),
    ).render()
    job.output("figures").mkdir(exist_ok=True)
    for drawing in drawings:
        artefacts.write_text(job.output("figures") / f"{drawing.name}.svg", drawing.svg)
    artefacts.write_text(job.output("page"), page)


def _by_setting(job: Job, name: str, load: Callable[[Job], Any] | None = None) -> dict[Key, Any]:
    """Each setting's input `name`: a table, unless `load` says otherwise."""
    found = {}
    for setting in job.settings(name):
        task, model, layer = setting.split("/")
        part = job.within(setting)
        key = Key(task, model, int(layer), setting in job.params["standard"])
        found[key] = load(part) if load else part.table(name)
    return found


def _data(job: Job) -> Tables:
    infos = {
        Path(path).parent.name: artefacts.read_stamp(path).info for path in job.inputs["examples"]
    }
    return tables.datasets(infos, {setting.split("/")[0] for setting in job.params["standard"]})


def _geometry(job: Job) -> Tables:
    return tables.geometry(_by_setting(job, "clusters", _clusters))


def _clusters(part: Job) -> tuple[artefacts.Arrays, dict[str, Any]]:
    """Version 0.1.0 found the right clusters, but broke ties wrongly in their accuracy."""
    arrays, stamp = part.arrays("clusters"), part.loaded[part.input("clusters")]
    if stamp.version == FIRST_VERSION and stamp.info["summary"]["conflicting_examples"]:
        from metaprobe.geometry.layout import Layout
        from metaprobe.stages.geometry import nearest_hull_accuracy, training_cloud

        task = part.settings("clusters")[0].split("/")[0]
        examples = str(part.study_folder / "tasks" / task / "examples.parquet")
        dataset = replace(part, inputs={"examples": [examples]}).dataset()
        vectors = part.matrix(part.input("matrices"))
        layout = Layout(training_cloud(dataset, vectors), arrays["ids"])
        stamp.info["summary"] |= nearest_hull_accuracy(layout, dataset, vectors)
    return arrays, stamp.info


def _ensemble(job: Job) -> Tables:
    def members(part: Job) -> pd.DataFrame:
        return pd.DataFrame(artefacts.read_stamp(part.input("votes")).info["members"])

    return tables.ensemble(_by_setting(job, "votes", members))


def _weights(job: Job) -> Tables:
    def records(part: Job, role: str = "own") -> list[dict]:
        return [part.record("weights", path) for path in part.inputs[role]]

    return tables.weights(_by_setting(job, "own", records), records(job, "transferred"))


def _transfer(job: Job) -> Tables:
    job.record("weights", job.input("robust"))
    return tables.transfer(_by_setting(job, "scores"), job.info("robust")["selection"])


def _ambiguity(job: Job) -> Tables:
    from metaprobe.stages.probing import summarise_domains

    return tables.ambiguity(*summarise_domains(job), job.params["standard"])


def _warnings(job: Job) -> Tables:
    rows = [
        (Path(path).name, *note)
        for path in job.inputs["passes"]
        for note in _pass_stamp(path).info["notes"]
    ]
    for role, depth in (("examples", 1), ("vectors", 2), ("results", 3)):
        for path in job.inputs[role]:
            # results/<study>/settings/<task>/<model>/<layer>/..., or the like for tasks
            where = "/".join(Path(path).parts[3:-1][:depth]) or "ambiguity"
            rows += [(where, *note) for note in _notes(artefacts.read_stamp(path))]
    table = pd.DataFrame(list(dict.fromkeys(rows)), columns=["where", "kind", "detail"])
    alike = table.groupby(["kind", "detail"], sort=False, as_index=False)
    return {"warnings": alike.agg({"where": ", ".join})[table.columns]}


def _notes(stamp: artefacts.Stamp) -> list[Note]:
    """A result's notes, with those of version 0.1.0 brought up to date."""
    if stamp.version == FIRST_VERSION and stamp.kind == "clusters":
        summary = stamp.info["summary"]
        # Vectors that do not vary at all are given a radius of exactly 1.
        if summary["conflicting_examples"] == summary["examples"] and summary["radius"] == 1:
            return [CONSTANT_LAYER]
    notes = [Note(*note) for note in stamp.info["notes"]]
    return notes + (label_notes(stamp.info["classes"]) if stamp.kind == "examples" else [])


def _pass_stamp(folder: str) -> artefacts.Stamp:
    return artefacts.read_stamp(min(Path(folder).glob("*.json")))


_BUILDERS: dict[str, Callable[[Job], Tables]] = {
    "data": _data,
    "geometry": _geometry,
    "accuracy": lambda job: tables.accuracy(_by_setting(job, "scores")),
    "ensemble": _ensemble,
    "weights": _weights,
    "transfer": _transfer,
    "low_data": lambda job: tables.low_data(_by_setting(job, "low_data")),
    "controls": lambda job: tables.controls(_by_setting(job, "controls"), job.params["seed"]),
    "ambiguity": _ambiguity,
    "warnings": _warnings,
}
