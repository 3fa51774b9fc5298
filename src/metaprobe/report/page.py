"""The report: one HTML file that needs no network. Each analysis supplies its own sections."""

import base64
from collections.abc import Iterable
from importlib import import_module
from importlib.resources import files
from itertools import chain, count
from typing import Any, NamedTuple

import pandas as pd
import yaml

from metaprobe.foundation.places import Place
from metaprobe.foundation.style import Drawing, styled
from metaprobe.report import findings, overview
from metaprobe.report.markup import templates, verdict_table
from metaprobe.report.methods import METHODS
from metaprobe.report.page_tables import PageTable, packed, page_table
from metaprobe.report.tables import Tables
from metaprobe.report.terms import Terms
from metaprobe.report.wording import printable

_MACROS = ("section", "table", "grid", "downloads", "draw", "chooser", "margin_viewer")


class About(NamedTuple):
    """What the page says of the study itself.

    `tasks` has each task's description, `rows` each task and site, and `captions` each table's.
    """

    config: dict[str, Any]
    subject: str
    tasks: dict[str, str]
    rows: list[tuple[str, Place]]
    captions: dict[str, str]
    versions: dict[str, str]
    costs: pd.DataFrame


class Report(NamedTuple):
    """The page, the figures in it by their files' names, and its findings as plain text."""

    page: str
    drawings: dict[str, Drawing]
    verdicts: list[overview.Row]
    findings: str


class _Page:
    """Renders templates, and keeps track of the figures, terms and methods that they use."""

    def __init__(self, tables: Tables, captions: dict[str, str]) -> None:
        self.drawings: dict[str, Drawing] = {}
        self.terms = Terms.of(__package__)
        self.glossary = dict(self.terms.words)
        self.jinja = jinja = templates()
        jinja.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
        jinja.filters |= {"stored": self.stored, "laid_out": self.laid_out}
        jinja.filters |= {"packed": packed, "embedded": _embedded}
        jinja.filters["why_empty"] = lambda name: self.terms.if_empty.get(name, "")
        jinja.globals.update(tables=tables, captions=captions, menu=[])
        macros = jinja.get_template("macros.html").module
        jinja.globals |= {name: getattr(macros, name) for name in _MACROS}

    def section(self, package: str, report: Any) -> str:
        self.terms = Terms.of(__package__, package)
        self.glossary |= self.terms.words
        source = (files(package) / "section.html").read_text(encoding="utf-8")
        with styled():
            return self.jinja.from_string(source).render(report=report)

    def stored(self, drawing: Drawing) -> str:
        """A name for its files that no other figure has, even where case is ignored."""
        taken = {name.casefold() for name in self.drawings}
        names = chain([drawing.name], (f"{drawing.name}-{number}" for number in count(2)))
        self.drawings[name := next(n for n in names if n.casefold() not in taken)] = drawing
        return name

    def laid_out(self, table: pd.DataFrame, name: str, caption: str) -> PageTable:
        found = page_table(table, name, caption, self.terms)
        self.glossary |= {METHODS[key].name: METHODS[key].meaning for key in found.methods}
        return found


def _embedded(svg: str) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()


def render(about: About, tables: Tables, packages: Iterable[str]) -> Report:
    """Each of `packages` has a module `report` and a `section.html`, which read the `tables`."""
    page, found, sections = _Page(tables, about.captions), [], []
    for package in packages:
        report = import_module(f"{package}.report")
        if hasattr(report, "findings"):
            found += list(report.findings(tables))
        sections.append(page.section(package, report))
    answers, page.terms = findings.by_question(found, list(about.tasks)), Terms.of(__package__)
    rows = overview.verdict_rows(list(chain(*answers.values())), about.rows)
    config = yaml.dump(about.config, sort_keys=False, default_flow_style=None, allow_unicode=True)
    html = page.jinja.get_template("report.html").render(
        about=about,
        config=config,
        verdicts=verdict_table(rows, linked=True) if rows else "",
        opened=findings.Question.MODELS,
        verdict_frame=overview.as_frame(rows).drop(columns="by layer", errors="ignore"),
        answers=answers,
        sections=sections,
        glossary=page.glossary,
    )
    tasks = (printable(f"{task}: {description}") for task, description in about.tasks.items())
    summary = [overview.as_text(rows), findings.better_models(answers), "\n".join(tasks)]
    text = "\n\n".join([*filter(None, summary if rows else []), findings.as_text(answers)])
    return Report(html, page.drawings, rows, text)
