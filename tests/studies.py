"""A tiny study that reaches every rule, and a way to run Snakemake on a copy of it."""

import copy
import csv
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import yaml

from metaprobe import load_results
from tests.tiny import blobs, save_tiny_model

ROOT = Path(__file__).parents[1]
HOSTILE = ["<script>alert(1)</script>", "PRP$", "a_b%", "=1+1", "$x$ & \\y", "_hidden"]

CONFIG = {
    "study": "tiny",
    "tasks": {"own": {"train": "my data.csv"}, "ready": {"train": "vectors.npz"}},
    "models": {
        "small": {"source": "model"},
        "other": {"source": "model", "subword_pooling": "first"},
    },
    "settings": [
        {"tasks": ["ready"], "group": "train"},
        {"tasks": ["ready"], "analyses": ["separability"]},
        {"tasks": ["own"], "models": ["small"], "group": "test"},
        {
            "tasks": ["own"],
            "models": ["small"],
            "layers": [1],
            "analyses": ["geometry", "controls", "audit"],
        },
    ],
    "ensemble": {"hidden": [[], [256]], "activations": ["relu"], "seeds": 2, "epochs": 20},
    "metaprobe": {"points": 100, "shards": 2},
    "low_data": {"tasks": ["own"], "percents": [50], "draws": 2},
    "controls": {"seeds": 1, "description_length": False},
    "ambiguity": {
        "domains": ["demo-lexical", "demo-structural"],
        "models": ["small", "other"],
        "layers": "1-2",
        "poolings": ["mean"],
        "folds": 2,
        "repeats": 1,
        "random_model": False,
    },
}
# The spine alone, for tests that must run it several times.
SPINE = {key: CONFIG[key] for key in ("study", "tasks", "models", "ensemble")}
SPINE |= {"settings": [{"tasks": ["own"], "models": ["small"]}], "metaprobe": {"points": 100}}


class Folder:
    """Unless it `may_use_gpus`, all its small jobs share processes, which saves their imports."""

    def __init__(self, path, config=CONFIG, may_use_gpus=False):
        self.may_use_gpus = may_use_gpus
        self.path, self.config = path, copy.deepcopy(config)
        self.results = path / "results" / config["study"]
        self.environment = {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        }
        if (
            may_use_gpus
        ):  # so that its GPU jobs have their own processes, even on a machine with none
            self.environment["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0")

    def fill(self):
        save_tiny_model(self.path / "model")
        X, y = blobs(0, n=30, width=20)
        np.savez(self.path / "vectors.npz", X=X, y=y)
        rows = [(f"{label} number {n}", label) for label in HOSTILE for n in range(10)]
        with (self.path / "my data.csv").open("w", newline="") as table:
            csv.writer(table).writerows([("text", "label"), *rows, ("a " * 80, HOSTILE[0])])
        return self

    def copy_to(self, path):
        shutil.copytree(self.path, path, dirs_exist_ok=True)
        return Folder(path, self.config)

    def start(self, *arguments, calm=False, **options):
        """Unless `calm` asks for the progress display, the output lists every job."""
        arguments = arguments if calm else ("--show-jobs", *arguments)
        if not self.may_use_gpus and "--resources" not in arguments:
            arguments = ("--resources", "gpu=0", "--retries", "0", *arguments)
        (self.path / "config.yaml").write_text(yaml.safe_dump(self.config))
        return subprocess.Popen(
            [sys.executable, "-m", "metaprobe", "run", *arguments],
            cwd=self.path,
            env=os.environ | self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            **options,
        )

    def run(self, *arguments, fails=False, **options):
        process = self.start(*arguments, **options)
        output, _ = process.communicate()
        assert bool(process.returncode) == fails, output[-6000:]
        return output

    def planned(self, *arguments):
        """Each job of a dry run, as its rule and then its task if it has one."""
        jobs = re.split(r"^(?:local)?rule ", self.run("--dry-run", *arguments), flags=re.MULTILINE)
        return {
            " ".join([job.partition(":")[0], *re.findall(r"wildcards:.*?task=([\w-]+)", job)])
            for job in jobs[1:]
        }

    def tables(self):
        """As text, without the times."""
        found = load_results(self.results)
        return {
            name: t.drop(columns="seconds", errors="ignore").to_csv() for name, t in found.items()
        }


def blocks(page, language):
    """The blocks of code in a page of the docs."""
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
