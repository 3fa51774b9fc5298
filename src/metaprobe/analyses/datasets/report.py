"""The finding that points to the warnings."""

from collections.abc import Iterator

from metaprobe.report.findings import Finding, Question
from metaprobe.report.tables import Tables
from metaprobe.report.wording import counted, listing


def findings(tables: Tables) -> Iterator[Finding]:
    if len(kinds := tables["warnings"].kind.value_counts()):
        verdict = f"There {'is' if kinds.sum() == 1 else 'are'} {counted(kinds.sum(), 'warning')}."
        named = listing([f"{count} of the kind “{kind}”" for kind, count in kinds.items()], 6)
        yield Finding(Question.DATA, verdict, f"The study recorded {named}.", "table-warnings")
