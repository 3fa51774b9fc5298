"""What the workflow's own overhead costs, against the last release's."""

import os
import subprocess
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import transformers
import yaml

from benchmarks.common import RELEASE, release, timed
from metaprobe import load_results

CONFIG = {
    "study": "layers",
    "tasks": {"words": {"train": "words.csv", "test_fraction": 0}},
    "models": {"deep": {"source": "model", "sentence_pooling": "mean"}},
    "settings": [{"tasks": "words", "models": "deep", "layers": "all", "analyses": "geometry"}],
}


def many_layers(_: Namespace) -> Iterator[str]:
    """The geometry of 25 layers of 400 examples, from stored vectors, on all cores."""
    with tempfile.TemporaryDirectory() as scratch, release() as old:
        (theirs, their_table), (ours, our_table) = (
            _time_geometry(project, Path(scratch, name))
            for name, project in (("theirs", old), ("ours", Path.cwd()))
        )
    pd.testing.assert_frame_equal(our_table, their_table)
    yield (
        f"25 layers of 400 examples: {ours:.1f} s, against {theirs:.1f} s for {RELEASE}, which is "
        f"{ours / theirs:.0%} of its time, for the same table"
    )


def _time_geometry(project: Path, folder: Path) -> tuple[float, pd.DataFrame]:
    """The best of two runs, after one that makes the vectors and compiles the solvers."""
    _write_study(folder)

    def run(*arguments: str) -> None:
        command = [sys.executable, "-m", "metaprobe", "run", "geometry", *arguments]
        environment = os.environ | {"PYTHONPATH": str(project / "src")}
        subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)

    run()
    seconds = min(timed(run, "--forcerun", "cluster")[0] for _ in range(2))
    return seconds, load_results(folder / "results/layers")["geometry"]


def _write_study(folder: Path) -> None:
    """A random BERT of 24 layers and 768 dimensions, and 400 sentences under four labels."""
    words = [f"w{number}" for number in range(100)]
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words]
    transformers.set_seed(0)
    transformers.logging.disable_progress_bar()
    shape = transformers.BertConfig(
        vocab_size=len(tokens), num_hidden_layers=24, intermediate_size=64
    )
    transformers.BertModel(shape).save_pretrained(folder / "model")
    transformers.BertTokenizer({t: i for i, t in enumerate(tokens)}).save_pretrained(
        folder / "model"
    )
    rows = (f"w{n % 4} w{4 + n % 47} w{51 + n % 49},{n % 4}" for n in range(400))
    (folder / "words.csv").write_text("\n".join(["text,label", *rows]))
    (folder / "config.yaml").write_text(yaml.safe_dump(CONFIG))
