"""The HTML templates, which the page and a notebook share."""

from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from metaprobe.report.overview import Row, as_frame


def templates() -> Environment:
    return Environment(
        loader=PackageLoader(__package__),
        undefined=StrictUndefined,
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def verdict_table(rows: Sequence[Row], linked: bool = False) -> str:
    """If it is `linked`, each verdict leads to its finding on the page."""
    template = templates().get_template("verdicts.html")
    return template.render(rows=rows, headings=as_frame(rows).columns, linked=linked)
