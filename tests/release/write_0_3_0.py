"""Store a study of sites and edits, saved probes and the public surface, as metaprobe does now."""

import json
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from metaprobe import LinearProbe, embed
from tests.analyses.interventions import known_model as known
from tests.release import FOLDER, surface
from tests.release.write_0_1_0 import worth_keeping
from tests.studies import Folder

SITES = {
    "study": "sites",
    "tasks": {
        "letters": {"train": "letters.csv", "answers": known.ANSWERS, "test_fraction": 0.35},
        "amounts": {"train": "letters.csv", "target": "continuous", "columns": {"label": "amount"}},
    },
    "models": {"small": {"source": "model", "sentence_pooling": "last"}},
    "settings": [
        {
            "tasks": ["letters"],
            "models": ["small"],
            "layers": [0, 1],
            "sites": ["residual", "heads"],
            "analyses": ["interventions", "controls", "separability"],
        },
        {
            "tasks": ["letters"],
            "models": ["small"],
            "layers": [1],
            "sites": ["mlp"],
            "analyses": ["controls", "audit"],
        },
        {"tasks": ["amounts"], "models": ["small"], "layers": [1], "analyses": ["controls"]},
    ],
    "controls": {"seeds": 1, "description_length": False},
    "interventions": {"controls": 5},
}
# Each saved probe's target, what it learns, and the arguments of `embed`.
AMOUNTS = known.USED + 2.0 * known.UNUSED
PROBES = {
    "classes": ("classes", known.USED, {"layer": 1, "pooling": "mean", "template": "so {text}"}),
    "head": ("classes", known.USED, {"layer": 1, "site": "heads"}),
    "tokens": ("classes", known.USED, {"layer": 1, "pooling": "none"}),
    "numbers": ("continuous", AMOUNTS, {"layer": 2}),
    "labels": ("multilabel", np.c_[known.USED, known.UNUSED], {"layer": 0, "site": "mlp"}),
}


def vectors_for(name, model):
    X = embed(known.TEXTS, str(model), **PROBES[name][2])
    return X[:, 1] if name == "head" else X


def answers_of(probe, X):
    return probe.predict(X) if probe.target == "continuous" else probe.decision_function(X)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        known.save((folder := Path(scratch)) / "model")
        table = pd.DataFrame({"text": known.TEXTS, "label": known.USED, "amount": AMOUNTS})
        table.to_csv(folder / "letters.csv", index=False)
        (study := Folder(folder, SITES)).run()
        found = {"signatures": surface.signatures(), "config": surface.config_keys()}
        (FOLDER / "0.3.0.json").write_text(json.dumps(found | surface.of_study(study), indent=0))
        answers = {}
        for name, (target, y, _) in PROBES.items():
            probe = LinearProbe(target=target).fit(X := vectors_for(name, folder / "model"), y)
            probe.save(folder / f"{name}.safetensors")
            answers[name] = answers_of(probe, X)
        answers["threshold"] = LinearProbe.load(folder / "classes.safetensors").threshold(0.1)
        np.savez(folder / "answers.npz", **answers)
        (folder / "sites.yaml").write_text(yaml.safe_dump(SITES))
        with tarfile.open(FOLDER / "0.3.0.tar.xz", "w:xz") as archive:
            archive.add(folder, ".", filter=worth_keeping)


if __name__ == "__main__":
    main()
