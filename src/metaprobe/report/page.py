"""The report: one HTML file that needs no network. Each analysis supplies its own sections."""

import base64
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from importlib.metadata import PackageNotFoundError, version
from importlib.resources import files
from pathlib import Path
from typing import Any

import pandas as pd
import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined

from metaprobe import __version__
from metaprobe.artefacts import load_record
from metaprobe.pipeline.job import Job
from metaprobe.report import formats
from metaprobe.report.style import Drawing, styled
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
    jinja.globals |= {name: getattr(macros, name) for name in ("section", "table", "draw", "grid")}

    findings, sections = [], []
    for plan in dict.fromkeys(job.study.families.values()):
        report = import_module(f"{plan.__module__}.report")
        findings += list(report.findings(tables)) if hasattr(report, "findings") else []
        source = (files(plan.__module__) / "section.html").read_text(encoding="utf-8")
        with styled():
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
        pd.read_csv(path, sep="\t", na_values="-").assign(stage=folder.name.removesuffix(".tsv"))
        for folder in benchmarks.glob("*")
        for path in (folder.rglob("*.tsv") if folder.is_dir() else [folder])
    ]
    columns = {"jobs": ("s", "size"), "seconds": ("s", "sum"), "peak_MB": ("max_rss", "max")}
    return pd.concat(jobs).groupby("stage").agg(**columns).reset_index() if jobs else pd.DataFrame()


def _versions(job: Job) -> Iterator[tuple[str, str]]:
    """Those of the libraries, and the commit of each model from the hub."""
    yield "metaprobe", __version__
    for model in job.study.models:
        if Path(path := job.study.record(model)).exists():
            local = load_record(path, "model")[0]["local"]
            yield from [(model, local["revision"])] if "revision" in local else []
    for package in _PACKAGES:
        with suppress(PackageNotFoundError):  # a rule's conda environment has no Snakemake
            yield package, version(package)
