"""Storing each family of tables, and gathering the tables into the report."""

from importlib import import_module
from pathlib import Path

from metaprobe import artefacts
from metaprobe.pipeline.analysis import TABLE_SUFFIXES
from metaprobe.pipeline.job import Job


def list_results(job: Job) -> None:
    """Record what the config asks for, and remove the tables that it no longer does."""
    wanted = job.params["results"]
    for name in set(job.study.captions) - set(wanted):
        for suffix in TABLE_SUFFIXES:
            Path(job.study_folder, "tables", name + suffix).unlink(missing_ok=True)
    artefacts.save_record(job.output("contents"), {"results": wanted}, job.stamp("contents"))


def tabulate(job: Job) -> None:
    from metaprobe.report.formats import to_latex, to_tsv

    family = job.params["family"]
    plan = job.study.families[family]
    built = getattr(import_module(f"{plan.__module__}.tables"), family)(job)
    for name, path in zip(plan.tables[family], map(Path, job.outputs["tables"]), strict=True):
        artefacts.save_table(path, built[name], job.stamp("table", name))
        artefacts.write_text(path.with_suffix(".tsv"), to_tsv(built[name]))
        latex = to_latex(built[name], job.study.captions[name])
        artefacts.write_text(path.with_suffix(".tex"), latex)


def write_report(job: Job) -> None:
    from metaprobe.report.page import render

    paths = zip(job.study.tables, job.inputs["tables"], strict=True)
    report = render(job, {name: artefacts.load_table(p, "table")[0] for name, p in paths})
    job.output("figures").mkdir(exist_ok=True)
    for drawing in report.drawings:
        artefacts.write_text(job.output("figures") / f"{drawing.name}.svg", drawing.svg)
    artefacts.write_text(job.output("findings"), report.findings)
    artefacts.write_text(job.output("page"), report.page)
    artefacts.save_record(job.output("stamp"), {}, job.stamp("report"))
