"""The report: one HTML file that needs no network. Each analysis supplies its own sections."""

import base64
from collections.abc import Collection
from importlib import import_module
from importlib.resources import files
from typing import Any, NamedTuple

import pandas as pd
import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined

from metaprobe.pipeline.job import Job
from metaprobe.report import findings, provenance
from metaprobe.report.methods import METHODS
from metaprobe.report.page_tables import PageTable, page_table
from metaprobe.report.style import Drawing, styled
from metaprobe.report.tables import Tables
from metaprobe.report.terms import Terms

_MACROS = ("section", "table", "grid", "draw", "chooser", "margin_viewer")


class Report(NamedTuple):
    """The page, the figures in it, and its findings as plain text."""

    page: str
    drawings: list[Drawing]
    findings: str


class _Page:
    """Renders templates, and keeps track of the figures, terms and methods that they use."""

    def __init__(self, job: Job, tables: Tables) -> None:
        self.drawings: list[Drawing] = []
        self.terms = Terms.of(__package__)
        self.glossary = dict(self.terms.words)
        options: Any = {"autoescape": True, "trim_blocks": True, "lstrip_blocks": True}
        loader = PackageLoader(__package__)
        self.jinja = jinja = Environment(loader=loader, undefined=StrictUndefined, **options)
        jinja.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
        jinja.filters |= {"embedded": self.embedded, "laid_out": self.laid_out}
        jinja.globals.update(job=job, tables=tables, captions=job.study.captions, menu=[])
        macros = jinja.get_template("macros.html").module
        jinja.globals |= {name: getattr(macros, name) for name in _MACROS}

    def section(self, package: str, report: Any) -> str:
        self.terms = Terms.of(__package__, package)
        self.glossary |= self.terms.words
        source = (files(package) / "section.html").read_text(encoding="utf-8")
        with styled():
            return self.jinja.from_string(source).render(report=report)

    def embedded(self, drawing: Drawing) -> str:
        self.drawings.append(drawing)
        return "data:image/svg+xml;base64," + base64.b64encode(drawing.svg.encode()).decode()

    def laid_out(
        self, table: pd.DataFrame, name: str, caption: str, verbatim: Collection[str]
    ) -> PageTable:
        found = page_table(table, name, caption, self.terms, verbatim)
        self.glossary |= dict(METHODS[key][:2] for key in found.methods)
        return found


def render(job: Job, tables: Tables) -> Report:
    study, config, page = job.study, job.params["config"], _Page(job, tables)
    found, sections = [], []
    for plan in dict.fromkeys(study.families.values()):
        report = import_module(f"{plan.__module__}.report")
        found += list(report.findings(tables)) if hasattr(report, "findings") else []
        sections.append(page.section(plan.__module__, report))
    subject, answers = provenance.subject(study), findings.by_question(found, study.tasks)
    page.terms = Terms.of(__package__)
    html = page.jinja.get_template("report.html").render(
        study=config["study"],
        subject=subject,
        answers=answers,
        shown=findings.SHOWN,
        sections=sections,
        glossary=page.glossary,
        config=yaml.safe_dump(config, sort_keys=False, default_flow_style=None, allow_unicode=True),
        versions=dict(provenance.versions(study)),
        costs=provenance.stage_costs(job.study_folder / "benchmarks"),
    )
    return Report(html, page.drawings, findings.as_text(subject, answers))
