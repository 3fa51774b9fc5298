"""Keeping a task's vectors while its examples change, so that only new texts are embedded.

Snakemake deletes a job's outputs before it runs. So the examples and the matrices get a second name
in the study's cache, which takes no space until the first is gone.
"""

import os
import shutil
from contextlib import suppress
from pathlib import Path

EXAMPLES = "examples.parquet"


def earlier_folder(study: Path, task: str, model: str) -> Path:
    return study / ".cache/vectors" / model / "earlier" / task


def set_aside(study: Path, task: str) -> None:
    """The pass that uses them deletes them. Where files cannot be linked, nothing is kept."""
    for passes in (study / "passes" / task).glob("*"):
        folder = earlier_folder(study, task, passes.name)
        if not folder.exists():
            folder.mkdir(parents=True)
            with suppress(OSError):
                for path in (study / "tasks" / task / EXAMPLES, *passes.glob("*/[0-9]*")):
                    os.link(path, folder / path.name)


def forget(folder: Path, layers: list[str]) -> None:
    for path in (path for layer in layers for path in folder.glob(f"{layer}.*")):
        path.unlink()
    if not any(folder.glob("*.npy")):
        shutil.rmtree(folder, ignore_errors=True)
