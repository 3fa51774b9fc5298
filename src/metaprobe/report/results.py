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
        raise InputError(f"{folder} has no tables. Give results/<study>, once the study has run.")
    results = {path.stem: load_table(path, "table")[0] for path in paths}
    for path in sorted(Path(folder, "settings").glob("*/*/*/explanations.parquet")):
        setting = "/".join(path.parts[-4:-1])
        results[f"explanations/{setting}"], _ = load_table(path, "explanations")
    return results
