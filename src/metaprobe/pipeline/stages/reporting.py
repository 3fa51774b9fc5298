"""Storing each family of tables, and gathering the tables into the report."""

from importlib import import_module
from pathlib import Path

from metaprobe.foundation import artefacts
from metaprobe.pipeline.analysis import TABLE_SUFFIXES
from metaprobe.pipeline.job import Job


def list_results(job: Job) -> None:
    """Record what the config asks for, and remove the tables that it no longer does."""
    wanted = job.params["results"]
    for name in set(job.study.analyses.captions) - set(wanted):
        for suffix in TABLE_SUFFIXES:
            Path(job.study_folder, "tables", name + suffix).unlink(missing_ok=True)
    artefacts.save_record(job.output("contents"), {"results": wanted}, job.stamp("contents"))


def tabulate(job: Job) -> None:
    from metaprobe.report.formats import to_tsv
    from metaprobe.report.latex import to_latex
    from metaprobe.report.terms import Terms

    family = job.params["family"]
    plan = job.study.analyses.families[family]
    built = getattr(import_module(f"{plan.__module__}.tables"), family)(job, plan)
    terms = Terms.of("metaprobe.report", plan.__module__)
    for name, path in zip(plan.tables[family], map(Path, job.outputs["tables"]), strict=True):
        artefacts.save_table(path, table := built[name], job.stamp("table", name))
        artefacts.write_text(path.with_suffix(".tsv"), to_tsv(table))
        latex = to_latex(table, name, job.study.analyses.captions[name], terms)
        artefacts.write_text(path.with_suffix(".tex"), latex)


def write_report(job: Job) -> None:
    from metaprobe.pipeline.stages.provenance import about
    from metaprobe.report.page import render

    plans = job.study.analyses
    tables = {Path(p).stem: artefacts.load_table(p, "table")[0] for p in job.inputs["tables"]}
    for plan in plans.values():
        for kind, paths in plan.report_inputs().items():
            for path in map(Path, paths):
                tables["/".join([kind, *path.parts[-4:-1]])] = artefacts.load_table(path, kind)[0]
    packages = dict.fromkeys(plan.__module__ for plan in plans.families.values())
    report = render(about(job.study, job.params["config"]), tables, packages)
    job.output("figures").mkdir(exist_ok=True)
    for name, drawing in report.drawings.items():
        artefacts.write_text(job.output("figures") / f"{name}.svg", drawing.svg)
        (job.output("figures") / f"{name}.pdf").write_bytes(drawing.pdf)
    artefacts.write_text(job.output("findings"), report.findings)
    artefacts.write_text(job.output("page"), report.page)
    artefacts.save_record(job.output("stamp"), {"verdicts": report.verdicts}, job.stamp("report"))


def closing_summary(folder: str) -> str:
    """What the terminal shows after a study's report: its verdicts, or else its findings."""
    from metaprobe.report.findings import HEADING
    from metaprobe.report.overview import has_verdict, stored_rows

    text = Path(folder, "findings.txt").read_text(encoding="utf-8")
    if any(map(has_verdict, stored_rows(Path(folder, "report.json")))):
        text = text.rpartition(HEADING)[0]
    where = f"The report, with the reasons for each verdict, is {folder}/report.html"
    return f"\n{text.strip()}\n\n{where}"
