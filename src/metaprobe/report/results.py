"""Reading a finished study."""

from pathlib import Path

import pandas as pd

from metaprobe.artefacts import PathLike, load_table
from metaprobe.errors import InputError


def load_results(folder: PathLike) -> dict[str, pd.DataFrame]:
    """Every table of the study in `folder` (such as "results/demo"), by name.

    "explanations" is keyed by setting too, as in "explanations/trec-6/roberta-base/12".
    """
    paths = sorted(Path(folder, "tables").glob("*.parquet"))
    if not paths:
        raise InputError(f"{folder} has no tables. Give a study's folder, once it has run.")
    results = {path.stem: load_table(path, "table")[0] for path in paths}
    for path in sorted(Path(folder, "settings").glob("*/*/*/explanations.parquet")):
        results["/".join(["explanations", *path.parts[-4:-1]])] = load_table(path, "explanations")[
            0
        ]
    return results
