"""Steps that the analyses' tables share."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from metaprobe.foundation.places import Place
from metaprobe.foundation.settings import SETTING_COLUMNS, Setting

Tables = dict[str, pd.DataFrame]


def stack(tables: Mapping[Setting, pd.DataFrame]) -> pd.DataFrame:
    """The settings' tables as one, whose first columns say each row's setting."""
    parts = [table.assign(**setting.columns) for setting, table in tables.items()]
    joined = pd.concat(parts, ignore_index=True)
    return joined[[*SETTING_COLUMNS, *joined.columns.drop(SETTING_COLUMNS)]]


def by_task(settings: Iterable[Setting]) -> dict[str, list[Setting]]:
    found = defaultdict(list)
    for setting in settings:
        found[setting.task].append(setting)
    return dict(found)


def stack_tasks(tables: Mapping[str, Sequence[pd.DataFrame]], names: Iterable[str]) -> Tables:
    """Each task has a table for each of `names`. Join them, with a first column for the task."""
    found = {}
    for number, name in enumerate(names):
        parts = [of_task[number].assign(task=task) for task, of_task in tables.items()]
        # The columns of an empty table have no type, and would take it from the others' too.
        joined = pd.concat([part for part in parts if len(part)] or parts, ignore_index=True)
        found[name] = joined[["task", *joined.columns.drop("task")]]
    return found


def split_tasks(tables: Tables, names: Iterable[str]) -> dict[str, list[pd.DataFrame]]:
    """The reverse of `stack_tasks`."""
    named = [tables[name] for name in names]
    return {task: [table[table.task == task] for table in named] for task in named[0].task.unique()}


def of_settings(tables: Tables, kind: str) -> dict[Setting, pd.DataFrame]:
    """The settings' own tables of one kind, which are named "kind/<the setting's path>"."""
    return {
        Setting.from_path(name.removeprefix(f"{kind}/")): table
        for name, table in tables.items()
        if name.startswith(f"{kind}/")
    }


def in_percent(table: pd.DataFrame, *others: str) -> pd.DataFrame:
    """Multiply the accuracies by 100, and the columns that match any of the `others` patterns."""
    shares = table.filter(regex="|".join(["accuracy", *others]))
    return table.assign(**(100 * shares))


def setting_of(row: Any) -> Setting:
    return Setting(row.task, Place(row.model, row.site, int(row.layer)))


def setting_names(table: pd.DataFrame) -> pd.Series:
    """Each row's setting, as a reader sees it."""
    rows = table[SETTING_COLUMNS].itertuples()
    return pd.Series([str(setting_of(row)) for row in rows], table.index, dtype=str)


def deepest_layers(table: pd.DataFrame) -> pd.DataFrame:
    """The rows of each task, model and site's deepest layer, which no score has a say in."""
    return table[table.layer == table.groupby(["task", "model", "site"]).layer.transform("max")]


def tasks_of(tables: Tables, *names: str) -> set[str]:
    """The tasks that have rows in any of these tables, which the study need not have."""
    return {task for name in names if name in tables for task in tables[name].task}


def places_in(setting: Setting, heads: int) -> list[Place]:
    """The setting's own place; or, at the site "heads", that of each of so many heads."""
    if setting.site != "heads":
        return [setting.place]
    return [setting.place._replace(head=head) for head in range(heads)]
