"""The finding that points to the warnings."""

from collections.abc import Iterator

from metaprobe.report.findings import Finding, Question
from metaprobe.report.tables import Tables
from metaprobe.report.wording import counted, listing

QUOTED_WARNINGS = 3


def findings(tables: Tables) -> Iterator[Finding]:
    if count := len(table := tables["warnings"]):
        verdict = f"There {'is' if count == 1 else 'are'} {counted(count, 'warning')}."
        quoted = table.drop_duplicates("kind").head(QUOTED_WARNINGS)
        sentences = [
            f"On {listing(row.where.split(', '), 1)}, {row.detail.rstrip('.')}."
            for row in quoted.itertuples()
        ]
        if count > len(quoted):
            sentences.append("The table of warnings has them all.")
        yield Finding(Question.DATA, verdict, " ".join(sentences), "table-warnings")
