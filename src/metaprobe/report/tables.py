"""Steps that the analyses' tables share."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import pandas as pd

from metaprobe.foundation.settings import Layer, Setting, head_number, site_of

Tables = dict[str, pd.DataFrame]


def stack(tables: Mapping[Setting, pd.DataFrame]) -> pd.DataFrame:
    """The settings' tables as one, whose first columns say each row's setting."""
    parts = [table.assign(**setting._asdict()) for setting, table in tables.items()]
    joined = pd.concat(parts, ignore_index=True)
    return joined[[*Setting._fields, *joined.columns.drop(list(Setting._fields))]]


def by_task(settings: Iterable[Setting]) -> dict[str, list[Setting]]:
    found = defaultdict(list)
    for setting in settings:
        found[setting.task].append(setting)
    return dict(found)


def stack_tasks(tables: Mapping[str, Sequence[pd.DataFrame]], names: Iterable[str]) -> Tables:
    """Each task has a table for each of `names`. Join them, with a first column for the task."""
    found = {}
    for place, name in enumerate(names):
        parts = [own[place].assign(task=task) for task, own in tables.items()]
        # The columns of an empty table have no type, and would take it from the others' too.
        joined = pd.concat([part for part in parts if len(part)] or parts, ignore_index=True)
        found[name] = joined[["task", *joined.columns.drop("task")]]
    return found


def split_tasks(tables: Tables, names: Iterable[str]) -> dict[str, list[pd.DataFrame]]:
    """The reverse of `stack_tasks`."""
    own = [tables[name] for name in names]
    return {task: [table[table.task == task] for table in own] for task in own[0].task.unique()}


def of_settings(tables: Tables, kind: str) -> Tables:
    """The settings' own tables of one kind, each by its "task/model/layer"."""
    named = ((name.partition("/"), table) for name, table in tables.items())
    return {setting: table for (own, _, setting), table in named if own == kind and setting}


def in_percent(table: pd.DataFrame, *others: str) -> pd.DataFrame:
    """Multiply the accuracies by 100, and the columns that match any of the `others` patterns."""
    shares = table.filter(regex="|".join(["accuracy", *others]))
    return table.assign(**(100 * shares))


def setting_names(table: pd.DataFrame) -> pd.Series:
    return table.task + "/" + table.model + "/" + table.layer.astype(str)


def deepest_layers(table: pd.DataFrame) -> pd.DataFrame:
    """The rows of each task and model's deepest layer, a choice that no score has a say in."""
    return table[table.layer == table.groupby(["task", "model"]).layer.transform("max")]


def tasks_of(tables: Tables, *names: str) -> set[str]:
    """The tasks that have rows in any of these tables, which the study need not have."""
    return {task for name in names if name in tables for task in tables[name].task}


def layers_of(setting: Setting, parts: int) -> list[Layer]:
    """The setting's layer; or, if its site is the heads, each of its `parts`."""
    if site_of(setting.model) != "heads":
        return [Layer(setting.model, setting.layer)]
    return [Layer(setting.model, head_number(setting.layer, head)) for head in range(parts)]
