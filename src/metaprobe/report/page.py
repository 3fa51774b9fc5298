"""The report: one HTML file that needs no network. Each analysis supplies its own sections."""

import base64
from collections.abc import Collection, Iterable
from importlib import import_module
from importlib.resources import files
from typing import Any, NamedTuple

import pandas as pd
import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined

from metaprobe.foundation.style import Drawing, styled
from metaprobe.report import findings
from metaprobe.report.methods import METHODS
from metaprobe.report.page_tables import PageTable, page_table
from metaprobe.report.places import for_readers
from metaprobe.report.tables import Tables
from metaprobe.report.terms import Terms

_MACROS = ("section", "table", "grid", "draw", "chooser", "margin_viewer")


class About(NamedTuple):
    """What the page says of the study itself. `captions` has each table's."""

    config: dict[str, Any]
    subject: str
    tasks: list[str]
    captions: dict[str, str]
    versions: dict[str, str]
    costs: pd.DataFrame


class Report(NamedTuple):
    """The page, the figures in it, and its findings as plain text."""

    page: str
    drawings: list[Drawing]
    findings: str


class _Page:
    """Renders templates, and keeps track of the figures, terms and methods that they use."""

    def __init__(self, tables: Tables, captions: dict[str, str]) -> None:
        self.drawings: list[Drawing] = []
        self.terms = Terms.of(__package__)
        self.glossary = dict(self.terms.words)
        options: Any = {"autoescape": True, "trim_blocks": True, "lstrip_blocks": True}
        loader = PackageLoader(__package__)
        self.jinja = jinja = Environment(loader=loader, undefined=StrictUndefined, **options)
        jinja.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
        jinja.filters |= {"embedded": self.embedded, "laid_out": self.laid_out}
        jinja.globals.update(tables=tables, captions=captions, menu=[])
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
        found = page_table(for_readers(table), name, caption, self.terms, verbatim)
        self.glossary |= {METHODS[key].name: METHODS[key].meaning for key in found.methods}
        return found


def render(about: About, tables: Tables, packages: Iterable[str]) -> Report:
    """Each of `packages` has a module `report` and a `section.html`, which read the `tables`."""
    page, found, sections = _Page(tables, about.captions), [], []
    for package in packages:
        report = import_module(f"{package}.report")
        if hasattr(report, "findings"):
            found += list(report.findings(tables))
        sections.append(page.section(package, report))
    answers, page.terms = findings.by_question(found, about.tasks), Terms.of(__package__)
    config = yaml.dump(about.config, sort_keys=False, default_flow_style=None, allow_unicode=True)
    html = page.jinja.get_template("report.html").render(
        about=about,
        config=config,
        answers=answers,
        shown=findings.SHOWN,
        sections=sections,
        glossary=page.glossary,
    )
    return Report(html, page.drawings, findings.as_text(about.subject, answers))
