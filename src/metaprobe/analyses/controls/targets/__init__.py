"""How each kind of target's scores are judged. The rest of the analysis is the same for all."""

import pandas as pd

from metaprobe.analyses.controls.targets.base import Target
from metaprobe.analyses.controls.targets.classes import Classes
from metaprobe.analyses.controls.targets.columns import Continuous, Multilabel

TARGETS: dict[str, Target] = {
    "classes": Classes(),
    "continuous": Continuous(),
    "multilabel": Multilabel(),
}


def target_of(table: pd.DataFrame) -> Target:
    """The kind of target that one task's rows have, by their column `target`."""
    return TARGETS[table.target.iloc[0]]
