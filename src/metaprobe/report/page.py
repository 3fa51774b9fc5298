"""The report: one HTML file that needs no network."""

import base64
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import matplotlib as mpl
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from metaprobe import __version__
from metaprobe.artefacts import Arrays
from metaprobe.models.metaprobe.variants import ROBUST_FEATURES
from metaprobe.report import figures, formats, probe_figures
from metaprobe.report.catalogue import TABLES
from metaprobe.report.explorer import confusable_examples
from metaprobe.report.findings import findings
from metaprobe.report.style import STYLE, Drawing
from metaprobe.report.tables import Tables

MAX_ROWS = 200  # of a table in the page; its TSV file has them all
_PACKAGES = ("snakemake", "numpy", "numba", "scikit-learn", "torch", "transformers")


@dataclass(frozen=True)
class Report:
    study: str
    config: str  # as YAML
    tables: Tables
    clusters: Mapping[str, tuple[Arrays, list[str]]]  # by setting, with its labels
    explanations: Mapping[str, pd.DataFrame]
    revisions: Mapping[str, str]  # by model
    costs: pd.DataFrame

    def render(self) -> tuple[str, list[Drawing]]:
        """The page, and the figures in it."""
        with mpl.rc_context(STYLE):
            drawn = {section: list(drawings) for section, drawings in self._figures()}
            views = {
                n: list(figures.cluster_views(n, *found)) for n, found in self.clusters.items()
            }
        examples = [e for item in self.explanations.items() for e in confusable_examples(*item)]
        environment = Environment(
            loader=PackageLoader("metaprobe.report"),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.filters |= {"display": formats.display, "heading": formats.heading, "uri": _uri}
        environment.tests["numeric"] = formats.is_numeric
        page = environment.get_template("report.html").render(
            report=self,
            tables=self.tables,
            captions={name: text for family in TABLES.values() for name, text in family.items()},
            findings=list(findings(self.tables)),
            figures=drawn,
            views=views,
            closest=self._closest_pairs(),
            examples=sorted(examples, key=lambda example: -example["doubt"]),
            versions={"metaprobe": __version__, **dict(_versions()), **self.revisions},
            glossary=pd.DataFrame(list(ROBUST_FEATURES.items()), columns=["feature", "meaning"]),
            max_rows=MAX_ROWS,
        )
        return page, [drawing for group in (*drawn.values(), *views.values()) for drawing in group]

    def _figures(self) -> Iterator[tuple[str, Any]]:
        tables = self.tables
        if "geometry" in tables:
            yield "geometry", figures.geometry_by_layer(tables["geometry"])
        for name, caption in (
            ("accuracy", "MetaProbe beside its baselines."),
            ("transfer", "Transferred weights beside baselines that saw the task."),
        ):
            if name in tables:
                yield name, [figures.comparison(tables[name], name, caption)]
        if "weights" in tables:
            yield "distributions", [figures.match_to_votes(tables["distributions"])]
            yield "weights", figures.learned_weights(tables["weights"])
        for name in ("weight_correlations", "ablation", "low_data"):
            if len(tables.get(name, ())):
                yield name, [getattr(figures, name)(tables[name])]
        if "controls" in tables:
            yield "controls", probe_figures.controls(tables["controls"])
        if "ambiguity_scores" in tables:
            scores, transfer = tables["ambiguity_scores"], tables["ambiguity_transfer"]
            yield "ambiguity", probe_figures.ambiguity(scores, transfer)

    def _closest_pairs(self) -> dict[str, pd.DataFrame]:
        if (pairs := self.tables.get("label_distances")) is None:
            return {}
        groups = pairs.groupby(figures.setting_names(pairs))
        return {name: rows.head(5).iloc[:, 3:] for name, rows in groups}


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


def _uri(svg: str) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()


def _versions() -> Iterator[tuple[str, str]]:
    for package in _PACKAGES:
        try:
            yield package, version(package)
        except PackageNotFoundError:  # a rule's conda environment has no Snakemake
            continue
