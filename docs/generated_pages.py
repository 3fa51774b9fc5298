"""MkDocs hooks: the pages that come from the code, links to them, and the search's sections."""

import inspect
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files

import metaprobe
from metaprobe.analyses.registry import ANALYSES
from metaprobe.report.methods import METHODS
from metaprobe.report.terms import Terms

DOCS = Path(__file__).parent
# Pages that lie outside this folder, by their name in the site.
OUTSIDE = {"config.md": "../config/README.md", "changelog.md": "../CHANGELOG.md"}
# Public functions return these, or their methods do.
RESULTS = (
    "analyses.controls.result.ProbedLayers",
    "analyses.interventions.notebook.Interventions",
    "analyses.patching.notebook.Patched",
    "analyses.separability.notebook.Separability",
    "prediction.setting.FittedSetting",
    "geometry.directions.Direction",
    "statistics.thresholds.Threshold",
    "foundation.vectors.Vectors",
    "data.tokens.TokenVectors",
    "learners.highlight.Highlighted",
)
PUBLIC: list[str] = metaprobe.__all__  # type: ignore[attr-defined]  # lazy_loader makes it
# The heading of each public name in the reference.
ANCHORS = {name: f"{getattr(metaprobe, name).__module__}.{name}" for name in PUBLIC}


def on_files(files: Files, config: Any) -> Files:
    pages = {name: (DOCS / path).read_text(encoding="utf-8") for name, path in OUTSIDE.items()}
    pages = {name: re.sub(r"\]\((\.\./)?docs/", "](", text) for name, text in pages.items()}
    pages |= {"api.md": "\n\n".join(_api()), "tables.md": "\n\n".join(_tables())}
    for name, text in pages.items():
        files.append(File.generated(config, name, content=text))
    return files


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    if page.file.src_uri not in ("api.md", "tables.md"):
        markdown = _linked_to_reference(markdown)
    for name, path in OUTSIDE.items():
        markdown = markdown.replace(f"]({path}", f"]({name}")
    return re.sub(
        r"\[The script\]\((.*)\)",
        lambda link: f"```python\n{(DOCS / link[1]).read_text(encoding='utf-8')}```",
        markdown,
    )


def on_post_build(config: Any) -> None:
    """Store the search's sections as a script, which docs/search/main.js loads."""
    folder = Path(config.site_dir, "search")
    sections = json.loads((folder / "search_index.json").read_text(encoding="utf-8"))["docs"]
    sections = [section for section in sections if "#" in section["location"]]
    (folder / "sections.js").write_text(f"const SECTIONS = {json.dumps(sections)};")


def _linked_to_reference(markdown: str) -> str:
    """A page's first mention of each public name becomes a link, unless it is in one already."""
    for name, anchor in ANCHORS.items():
        mention = rf"(?<![\[`])(?<!analysis )`{name}`(?!\])"
        markdown = re.sub(mention, f"[`{name}`][{anchor}]", markdown, count=1)
    return markdown


def _api() -> Iterator[str]:
    yield "# Python reference"
    yield "Import these names from `metaprobe` itself. The classes at the end are their results."
    yield from (f"::: {anchor}" for anchor in ANCHORS.values())
    # Users never construct these, so their constructors are left out.
    options = "\n    options:\n      merge_init_into_class: false"
    yield from (f"::: metaprobe.{path}{options}" for path in RESULTS)


def _tables() -> Iterator[str]:
    """The captions and definitions that the report prints."""
    yield "# Tables and terms"
    yield from _definitions("Everywhere", Terms.of("metaprobe.report"), {})
    for plan in ANALYSES:
        captions = {name: text for own in plan.tables.values() for name, text in own.items()}
        title = plan.__module__.rpartition(".")[2].replace("_", " ").capitalize()
        yield from _definitions(title, Terms.of(plan.__module__), captions)
    yield "## Methods"
    yield _list({key: method.meaning for key, method in METHODS.items()})


def _definitions(title: str, terms: Terms, captions: dict[str, str]) -> Iterator[str]:
    yield f"## {title}"
    for heading, entries in (
        ("Tables", captions),
        ("Terms", terms.words),
        ("Columns", terms.columns),
    ):
        if entries:
            yield f"**{heading}**\n\n{_list(entries)}"


def _list(entries: dict[str, str]) -> str:
    return "\n".join(f"- `{name}`: {inspect.cleandoc(text)}" for name, text in entries.items())
