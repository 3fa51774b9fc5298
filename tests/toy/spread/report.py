from collections.abc import Iterator

import pandas as pd

from metaprobe.foundation.style import Drawing, finish, panels
from metaprobe.report.findings import Finding, Question
from metaprobe.report.tables import Tables, setting_names


def findings(tables: Tables) -> Iterator[Finding]:
    text = f"The longest vectors average {tables['lengths'].length.max():.1f}."
    yield Finding(Question.DATA, "The lengths are measured.", text, "figure-lengths")


def bars(lengths: pd.DataFrame) -> Drawing:
    figure, (axes,) = panels(1)
    axes.barh(setting_names(lengths), lengths.length)
    return finish(figure, "lengths", "The mean length, by setting.")
