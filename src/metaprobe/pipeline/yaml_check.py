"""Faults of a config file that Snakemake reports with no line, or not at all."""

from pathlib import Path

import yaml

from metaprobe.errors import InputError


def check_yaml(path: Path) -> None:
    try:
        with path.open("rb") as stream:
            root = yaml.compose(stream, yaml.SafeLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(
            f"{path} is not valid YAML. Check the indentation and quotes:\n{error}"
        ) from None
    pending, visited = [root], set()
    while pending:
        node = pending.pop()
        if id(node) in visited:  # an alias leads to the node of its anchor
            continue
        visited.add(id(node))
        if isinstance(node, yaml.SequenceNode):
            pending += node.value
        elif isinstance(node, yaml.MappingNode):
            _refuse_repeated_keys(node, path)
            pending += [value for _, value in node.value]


def _refuse_repeated_keys(mapping: yaml.MappingNode, path: Path) -> None:
    lines: dict[str, int] = {}
    for key, _ in mapping.value:
        name, line = str(key.value), key.start_mark.line + 1
        if name in lines and name != "<<":
            raise InputError(
                f"{path}, line {line}: the key {name!r} is on line {lines[name]} too, and only the "
                "last would count. Join the two, or remove one."
            )
        lines[name] = line
