"""A Griffe extension, by which the reference takes each parameter's default from its signature.

Where a docstring describes several parameters in one entry, Griffe gives them all the first's type
and default.
"""

from typing import Any

from griffe import Class, DocstringSectionParameters, Extension, Function


class TrueDefaults(Extension):
    def on_function(self, *, func: Function, **_: Any) -> None:
        _follow_signature(func)

    def on_class(self, *, cls: Class, **_: Any) -> None:
        _follow_signature(cls)


def _follow_signature(described: Function | Class) -> None:
    sections = described.docstring.parsed if described.docstring else []
    for section in sections:
        if isinstance(section, DocstringSectionParameters):
            for entry in section.value:
                if entry.name in described.parameters:
                    parameter = described.parameters[entry.name]
                    entry.value = parameter.default
                    if not isinstance(entry.annotation, str):  # the docstring gives no type
                        entry.annotation = parameter.annotation
