"""Faults of a config file that Snakemake reports with no line, or not at all."""

from pathlib import Path

import yaml

from metaprobe.foundation.errors import InputError

MAX_VALUES = 100_000  # in a config, once its aliases are written out


def check_yaml(path: Path) -> None:
    try:
        with path.open("rb") as stream:
            root = yaml.compose(stream, yaml.SafeLoader)
    except (yaml.YAMLError, RecursionError) as error:
        remedy = "Check the indentation and quotes"
        raise InputError(f"{path} is not valid YAML. {remedy}:\n{error}") from None
    # An alias is the very node of its anchor, so it is walked, and counted, each time it is used.
    pending, checked, count = [root], set(), 0
    while pending:
        node = pending.pop()
        if isinstance(node, yaml.SequenceNode):
            children = node.value
        elif isinstance(node, yaml.MappingNode):
            children = [part for pair in node.value for part in pair]
            if id(node) not in checked:
                _refuse_repeated_keys(node, path)
                checked.add(id(node))
        else:
            continue
        if (count := count + len(children)) > MAX_VALUES:
            raise InputError(
                f"{path}, line {node.start_mark.line + 1}: with its aliases (*name) written out, "
                f"the file has over {MAX_VALUES:,} values, which is the limit. Remove the aliases "
                "that lead to other aliases, or to themselves."
            )
        pending += children


def _refuse_repeated_keys(mapping: yaml.MappingNode, path: Path) -> None:
    lines: dict[str, int] = {}
    for key, _ in mapping.value:
        if not isinstance(key, yaml.ScalarNode):
            continue
        name, line = str(key.value), key.start_mark.line + 1
        if name in lines and name != "<<":
            raise InputError(
                f"{path}, line {line}: the key {name!r} is on line {lines[name]} too, and only the "
                "last would count. Join the two, or remove one."
            )
        lines[name] = line
