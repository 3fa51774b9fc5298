"""Reading a finished study."""

import warnings
from collections.abc import Sequence
from html import escape
from textwrap import fill

import pandas as pd

from metaprobe.foundation.artefacts import PathLike
from metaprobe.foundation.errors import InputError
from metaprobe.migrations.stored_study import MigratedStudy
from metaprobe.report.markup import verdict_table
from metaprobe.report.overview import Row, as_text
from metaprobe.report.places import with_whole_numbers
from metaprobe.report.wording import listing

_REMEDY = "Run the study to its end, or pass allow_stale=True to read what is stored."


class StudyTables(dict[str, pd.DataFrame]):
    """A study's tables by name. It prints as the table of verdicts, if the report is current."""

    _rows: Sequence[Row] = ()

    def _names(self) -> str:
        return f"Tables: {listing([name for name in self if '/' not in name] or list(self))}."

    def __repr__(self) -> str:
        return "\n\n".join(
            [*([as_text(self._rows)] if self._rows else []), fill(self._names(), 100)]
        )

    def _repr_html_(self) -> str:
        return (verdict_table(self._rows) if self._rows else "") + f"<p>{escape(self._names())}</p>"


def load_results(folder: PathLike, *, allow_stale: bool = False) -> StudyTables:
    """Read the current tables of a study.

    A table is current if it was made from the config that the study last ran with, and from your
    files as they are now. Any other is left out, with a warning that says why. Results that the
    config no longer asks for are always left out.

    Parameters
    ----------
    folder : str or path
        The study's folder, such as "results/demo".
    allow_stale : bool, default=False
        Whether to return the tables that are out of date too. There is still a warning.

    Returns
    -------
    dict of str to pandas.DataFrame
        Each table by its name, such as "geometry". A setting's explanations, directions and
        suspects have names such as "explanations/trec-6/roberta-base/12". The dict prints as the
        report's table of verdicts.

    Examples
    --------
    >>> results = load_results("results/tiny")
    >>> results["geometry"][["task", "model", "layer"]]
        task    model  layer
    0    own    small      1
    1    own    small      2
    2  ready  vectors      0

    References
    ----------
    The page "Tables and terms" of the manual lists the tables and their columns.
    """
    study = MigratedStudy(folder, watch_models=True)
    paths = {name: _path_of(name) for name in study.plan["results"]}
    paths = {name: path for name, path in paths.items() if (study.folder / path).exists()}
    if not paths:
        raise InputError(f"{folder} has no tables. Give results/<study>, once the study has run.")
    if stale := {name: fault for name, path in paths.items() if (fault := study.fault(path))}:
        cause = next(iter(stale.values()))
        if len(stale) == len(paths) and not allow_stale:
            raise InputError(f"No table of {folder} is current: {cause}. {_REMEDY}")
        remedy = "Run the study to its end." if allow_stale else f"They are left out. {_REMEDY}"
        message = f"These tables of {folder} are stale: {', '.join(stale)}. {cause}. {remedy}"
        warnings.warn(message, stacklevel=2)
    results = StudyTables()
    for name, path in paths.items():
        if allow_stale or name not in stale:
            kind = name.split("/")[0] if "/" in name else "table"
            results[name] = with_whole_numbers(study.table(path, kind))
    if (report := study.folder / "report.json").exists() and not study.fault(report.name):
        results._rows = study.verdict_rows()
    return results


def _path_of(name: str) -> str:
    kind, _, setting = name.partition("/")
    return f"settings/{setting}/{kind}.parquet" if setting else f"tables/{name}.parquet"
