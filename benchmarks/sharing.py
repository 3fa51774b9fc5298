"""Embedding texts that share their beginnings, and texts that do not; and a whole study."""

import json
import os
import subprocess
import sys
from argparse import Namespace
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.common import VERSION_0_3_0, made, release, timed
from metaprobe.data.dataset import Dataset
from metaprobe.encoders.spec import MODELS

TRUTH = Path("config/truth.yaml")
LAYERS = [4, 8, 12, 16, 20, 24, 30]  # those of that study
DECODER, ENCODER = MODELS["smollm2-instruct"]["source"], MODELS["bert"]["source"]
NOUNS = [
    "key",
    "book",
    "cup",
    "lamp",
    "coat",
    "map",
    "mug",
    "fan",
    "ring",
    "hat",
    "bag",
    "pen",
    "toy",
    "shoe",
    "bowl",
    "card",
    "coin",
    "sock",
]
PLACES = ["door", "table", "window", "chair"]
PREPOSITIONS = ["by", "near", "behind", "beside", "under", "above", "opposite", "beyond"]


def embedding(_: Namespace) -> Iterator[str]:
    """Each side has loaded the model before it is timed."""
    with TemporaryDirectory() as name, release(VERSION_0_3_0) as old:
        folder, works = Path(name), _works()
        for number, work in enumerate(works.values()):
            (folder / f"{number}.json").write_text(json.dumps(work))
        for way, root in {"today": Path.cwd(), "release": old, "transformers": Path.cwd()}.items():
            command = [sys.executable, str(Path(__file__).with_name("time_embed.py")), name, way]
            subprocess.run(command, env=_on_path(root), check=True, capture_output=True)
        for number, (title, work) in enumerate(works.items()):
            today, earlier, plain = (
                dict(np.load(folder / f"{number}.{way}.npz"))
                for way in ("today", "release", "transformers")
            )
            errors = np.linalg.norm(today["vectors"] - plain["vectors"], axis=2)
            error = (errors / np.linalg.norm(plain["vectors"], axis=2)).max()
            yield (
                f"{title}, {len(work[1])} texts: {today['seconds']:.1f} s, "
                f"{earlier['seconds'] / today['seconds']:.2f}× the release and "
                f"{plain['seconds'] / today['seconds']:.2f}× transformers; error {error:.0e}"
            )


def truth_study(_: Namespace) -> Iterator[str]:
    """From an empty folder to the report. Each side first compiles its solvers on a tiny study."""
    seconds = []
    with release(VERSION_0_3_0) as old:
        for root in (Path.cwd(), old):
            with TemporaryDirectory() as folder:
                warm_up = "{study: warm, settings: [{tasks: digits, analyses: controls}]}"
                Path(folder, "warm.yaml").write_text(warm_up)
                _run_study(root, Path(folder, "warm.yaml"), folder)
                seconds.append(timed(_run_study, root, root / TRUTH, folder)[0])
    yield f"{TRUTH}: {seconds[0]:.0f} s, {seconds[1] / seconds[0]:.2f}× the release"


def _run_study(root: Path, config: Path, folder: str) -> None:
    command = [sys.executable, "-m", "metaprobe", "run", "--configfile", str(config)]
    subprocess.run(command, cwd=folder, env=_on_path(root), check=True, capture_output=True)


def _on_path(root: Path) -> dict[str, str]:
    return os.environ | {"PYTHONPATH": str(root / "src")}


def _works() -> dict[str, tuple[str, list[str], dict]]:
    """The model, texts and options of each. A part of the statements shares less than all."""
    statements = sorted(set(_texts("truth", TRUTH)))
    questions = list(dict.fromkeys(_texts("trec-6", Path("config/laptop.yaml"))))
    reviews = list(dict.fromkeys(_texts("sst2-unseen", Path("benchmarks/probes.yaml"))))
    truth = Dataset.load(made("tasks/truth/examples.parquet", TRUTH))[0]
    shown = zip(truth.columns["texts"][:800:100], truth.columns["labels"][:800:100], strict=True)
    worked = "".join(f"{text} That is {label}.\n" for text, label in shown) + "{text}"
    pairs = product(NOUNS, ("", "s"), PREPOSITIONS, PLACES, ("", "s"))
    long_texts = [" ".join(reviews[start : start + 40]) for start in range(0, 240, 40)]
    layers = {"layer": LAYERS}
    return {
        "the truth study": (DECODER, statements, layers),
        "an eighth of it in a chat": (DECODER, _part(statements, 8), layers | {"chat": True}),
        "minimal pairs": (
            DECODER,
            ["Today the {}{} {} the {}{}".format(*p) for p in pairs],
            layers,
        ),
        "a twelfth of it after eight worked examples": (
            DECODER,
            _part(statements, 12),
            layers | {"template": worked},
        ),
        "unrelated texts": (DECODER, reviews[:200], layers),
        "long texts": (DECODER, long_texts, layers),
        "an encoder": (ENCODER, questions[:500], {"layer": list(range(13))}),
    }


def _texts(task: str, config: Path) -> np.ndarray:
    return Dataset.load(made(f"tasks/{task}/examples.parquet", config))[0].columns["texts"]


def _part(ordered: list[str], parts: int) -> list[str]:
    """One run of 20 neighbours in every `parts` runs."""
    return [text for row, text in enumerate(ordered) if row // 20 % parts == 0]
