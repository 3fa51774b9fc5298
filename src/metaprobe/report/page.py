"""The report: one HTML file that needs no network. Each analysis supplies its own sections."""

import base64
from collections.abc import Iterator
from importlib import import_module
from importlib.metadata import PackageNotFoundError, version
from importlib.resources import files
from pathlib import Path
from typing import Any

import matplotlib as mpl
import pandas as pd
import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined

from metaprobe import __version__
from metaprobe.artefacts import load_record
from metaprobe.pipeline.job import Job
from metaprobe.report import formats
from metaprobe.report.style import STYLE, Drawing
from metaprobe.report.tables import Tables

MAX_ROWS = 200  # of a table in the page; its TSV file has them all
_PACKAGES = ("snakemake", "numpy", "numba", "scikit-learn", "torch", "transformers")


def render(job: Job, tables: Tables) -> tuple[str, list[Drawing]]:
    """The page, and the figures in it."""
    drawings: list[Drawing] = []

    def embedded(drawing: Drawing) -> str:
        drawings.append(drawing)
        return "data:image/svg+xml;base64," + base64.b64encode(drawing.svg.encode()).decode()

    options: Any = {"autoescape": True, "trim_blocks": True, "lstrip_blocks": True}
    jinja = Environment(loader=PackageLoader(__package__), undefined=StrictUndefined, **options)
    jinja.filters |= {"display": formats.display, "heading": formats.heading, "embedded": embedded}
    jinja.tests["numeric"] = formats.is_numeric
    jinja.globals.update(tables=tables, captions=job.study.captions, max_rows=MAX_ROWS, menu=[])
    macros = jinja.get_template("macros.html").module
    jinja.globals.update(
        {name: getattr(macros, name) for name in ("section", "table", "draw", "grid")}
    )

    findings, sections = [], []
    for plan in dict.fromkeys(job.study.families.values()):
        report = import_module(f"{plan.__module__}.report")
        findings += list(report.findings(tables)) if hasattr(report, "findings") else []
        source = (files(plan.__module__) / "section.html").read_text(encoding="utf-8")
        with mpl.rc_context(STYLE):
            sections.append(jinja.from_string(source).render(job=job, report=report))
    config = job.params["config"]
    page = jinja.get_template("report.html").render(
        study=config["study"],
        config=yaml.safe_dump(config, sort_keys=False, default_flow_style=None, allow_unicode=True),
        findings=findings,
        sections=sections,
        versions=dict(_versions(job)),
        costs=stage_costs(job.study_folder / "benchmarks"),
    )
    return page, drawings


def stage_costs(benchmarks: Path) -> pd.DataFrame:
    """Time and memory by stage, from the benchmark files that Snakemake wrote."""
    jobs = [
        pd.read_csv(path, sep="\t", na_values="-").assign(
            stage=path.relative_to(benchmarks).parts[0]
        )
        for path in sorted(benchmarks.rglob("*.tsv"))
    ]
    if not jobs:
        return pd.DataFrame()
    table = pd.concat(jobs)
    stages = table.groupby(table.stage.str.removesuffix(".tsv"))
    return stages.agg(
        jobs=("s", "size"), seconds=("s", "sum"), peak_MB=("max_rss", "max")
    ).reset_index()


def _versions(job: Job) -> Iterator[tuple[str, str]]:
    """Those of the libraries, and the commit of each model from the hub."""
    yield "metaprobe", __version__
    for model in job.study.models:
        if Path(path := job.study.record(model)).exists() and (
            commit := load_record(path, "model")[0]["local"].get("revision")
        ):
            yield model, commit
    for package in _PACKAGES:
        try:
            yield package, version(package)
        except PackageNotFoundError:  # a rule's conda environment has no Snakemake
            continue
