"""Write docs/api.md from the docstrings of the public interface. Run it with `make docs`."""

import inspect
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from textwrap import fill, indent
from typing import Any

from numpydoc.docscrape import NumpyDocString, Parameter

import metaprobe

PAGE = Path(__file__).with_name("api.md")
LISTS = ("Parameters", "Attributes", "Returns", "Yields", "Raises", "Warns")
PROSE = ("Notes", "Examples", "References")
WIDTH = 100
INTRODUCTION = """\
# API reference

<!-- `make docs` writes this page from the docstrings. Edit those, and not this file. -->

Import these names from `metaprobe`. For a tour of them, see [Python API](python.md)."""


def render() -> str:
    """The whole page."""
    names = metaprobe.__all__  # type: ignore[attr-defined]  # lazy_loader makes it from the stub
    public = [getattr(metaprobe, name) for name in names]
    results = _result_classes(public)
    parts = [INTRODUCTION, _contents(public)]
    parts += ["They return these objects, which you never construct yourself.", _contents(results)]
    described: dict[Callable, str] = {}
    for value in [*public, *results]:
        parts.append(f"## {value.__name__}")
        if value in public and not (inspect.isclass(value) and issubclass(value, Exception)):
            parts.append(_signature(value.__name__, value))
        parts += _docstring(value)
        for name, method in _methods(value).items():
            title = f"{value.__name__}.{name}"
            parts += [f"### {title}", _signature(name, method)]
            # An inherited method is described once. A class method is bound anew for each class.
            first = described.setdefault(getattr(method, "__func__", method), title)
            parts += _docstring(method) if first == title else [f"See {_link(first)}."]
    return "\n\n".join(parts) + "\n"


def _is_ours(value: Any) -> bool:
    return value.__module__.partition(".")[0] == metaprobe.__name__


def _methods(value: Any) -> dict[str, Callable]:
    """A class's documented public methods in the order of its source, without scikit-learn's."""
    owners = filter(_is_ours, value.__mro__) if inspect.isclass(value) else ()
    routines = dict(inspect.getmembers(value, inspect.isroutine))
    names = (name for owner in owners for name in vars(owner) if not name.startswith("_"))
    methods = {name: routines[name] for name in names if name in routines}
    return {name: one for name, one in methods.items() if _is_ours(one) and one.__doc__}


def _result_classes(public: list[Any]) -> list[type]:
    """The classes of ours that the public names return, and that their methods return in turn."""
    found = list(public)
    for value in found:  # which grows as we go
        for function in _methods(value).values() if inspect.isclass(value) else [value]:
            returned = inspect.signature(function).return_annotation
            if inspect.isclass(returned) and _is_ours(returned) and returned not in found:
                found.append(returned)
    return found[len(public) :]


def _link(title: str) -> str:
    return f"[`{title}`](#{title.lower().replace('.', '')})"


def _contents(values: Iterable[Any]) -> str:
    rows = (f"| {_link(v.__name__)} | {_markdown(v.__doc__.splitlines()[0])} |" for v in values)
    return "\n".join(["| name | summary |", "|---|---|", *rows])


def _signature(name: str, value: Callable) -> str:
    """Without annotations, since the docstring gives each type in words."""
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(value).parameters.values()
        if parameter.name != "self"
    ]
    call = f"{name}{inspect.Signature(parameters)}"
    if len(call) > WIDTH:
        lines = fill(call.removeprefix(f"{name}(")[:-1], WIDTH - 4, break_long_words=False)
        call = f"{name}(\n{indent(lines, '    ')}\n)"
    return f"```text\n{call}\n```"


def _docstring(value: Any) -> Iterator[str]:
    sections = NumpyDocString(inspect.getdoc(value))
    for title in ("Summary", "Extended Summary"):
        if sections[title]:
            yield _markdown("\n".join(sections[title]))
    for title in (*LISTS, *PROSE):
        if content := sections[title]:
            yield f"**{title}**"
            yield _markdown(_list(content) if title in LISTS else "\n".join(content).strip())


def _list(entries: list[Parameter]) -> str:
    # Result classes write "name : description", with no type and no description beneath it.
    has_types = all(entry.desc for entry in entries)
    items = []
    for name, kind, description in entries:
        names = ", ".join(f"`{one}`" for one in name.split(", ") if one)
        if not names:
            head = f"{kind}:"
        elif has_types:
            head = f"{names} ({kind}):" if kind else f"{names}:"
        else:
            head = f"{names}: {kind}"
        items.append("\n".join([f"- {head}", *(indent(line, "  ") for line in description)]))
    return "\n".join(items)


def _markdown(text: str) -> str:
    """Convert the little reStructuredText that the docstrings use, and link the manual's pages."""
    text = re.sub(r"^>>> .*(\n.+)*", r"```pycon\n\g<0>\n```", text, flags=re.MULTILINE)
    text = re.sub(r"^\.\. (\[\d+\])", r"- \1", text, flags=re.MULTILINE)
    text = re.sub(r"(\[\d+\])_", r"\1", text)
    return re.sub(r"\bdocs/([\w/-]+\.md)", r"[\1](\1)", text)


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
