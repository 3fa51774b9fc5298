"""The finding that points to the warnings."""

from collections.abc import Iterator

from metaprobe.report.tables import Tables


def findings(tables: Tables) -> Iterator[str]:
    if count := len(tables["warnings"]):
        yield f"There {'is 1 warning' if count == 1 else f'are {count} warnings'} about the data."
