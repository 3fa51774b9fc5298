"""Reading a finished study."""

import warnings
from functools import cache
from pathlib import Path

import pandas as pd

from metaprobe.artefacts import PathLike, Stamp, load_record, load_table, stored_stamp
from metaprobe.errors import InputError


def load_results(folder: PathLike) -> dict[str, pd.DataFrame]:
    """Read the tables of a finished study.

    Results that the study's config no longer asks for are left out. If a table is older than the
    results that it was made from, there is a warning.

    Parameters
    ----------
    folder : str or path
        The study's folder, such as "results/demo".

    Returns
    -------
    dict of str to pandas.DataFrame
        Each table by its name, such as "geometry". A setting's explanations, directions and
        suspects have names such as "explanations/trec-6/roberta-base/12".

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
    docs/outputs.md lists the tables and their columns.
    """
    tables = {path.stem: path for path in sorted(Path(folder, "tables").glob("*.parquet"))}
    if not tables:
        raise InputError(f"{folder} has no tables. Give results/<study>, once the study has run.")
    by_setting = {
        "/".join([kind, *path.parts[-4:-1]]): path
        for kind in ("explanations", "directions", "suspects")
        for path in sorted(Path(folder, "settings").glob(f"*/*/*/{kind}.parquet"))
    }
    paths = tables | by_setting
    if (contents := Path(folder, "contents.json")).exists():  # version 0.1.0 wrote none
        wanted = load_record(contents, "contents")[0]["results"]
        paths = {name: path for name, path in paths.items() if name in wanted}
    loaded = {
        name: load_table(path, "table" if name in tables else path.stem)
        for name, path in paths.items()
    }
    stamps = {paths[name]: stamp for name, (_, stamp) in loaded.items()}
    outdated = _outdated(Path(folder), stamps)
    if names := [name for name in loaded if paths[name] in outdated]:
        warnings.warn(
            f"These tables of {folder} are older than the results that they are made from: "
            f"{', '.join(names)}. Run the study to its end.",
            stacklevel=2,
        )
    return {name: table for name, (table, _) in loaded.items()}


def _outdated(folder: Path, stamps: dict[Path, Stamp]) -> set[Path]:
    """The tables whose sources, or the examples and vectors behind those, have been made anew."""
    stamp_of = cache(stored_stamp)

    def differs(path: Path, digest: str | None) -> bool:
        stamp = stamp_of(path)
        return bool(stamp and digest and stamp.digest != digest)

    def has_old_ancestors(path: Path) -> bool:
        parts, stamp = path.relative_to(folder).parts, stamp_of(path)
        if parts[0] != "settings" or not stamp:
            return False
        vectors = folder.joinpath(*parts[:4], "vectors.json")
        name = own.name if (own := stamp_of(vectors)) else ""
        return differs(vectors, stamp.lineage.get(name)) or differs(
            folder / "tasks" / parts[1] / "examples.parquet", stamp.lineage.get("examples")
        )

    def is_outdated(path: Path, stamp: Stamp) -> bool:
        # A source is named as results/<study>/..., and the folder may have moved since.
        recorded = stamp.info.get("sources", {})
        sources = {folder.joinpath(*Path(p).parts[2:]): digest for p, digest in recorded.items()}
        return any(differs(*pair) for pair in sources.items()) or any(
            map(has_old_ancestors, [path, *sources])
        )

    return {path for path, stamp in stamps.items() if is_outdated(path, stamp)}
