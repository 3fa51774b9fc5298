"""Store a study of text, its answers and the public surface, as the imported metaprobe does."""

import json
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import yaml

from metaprobe import MetaProbe, load_setting
from tests.release import FOLDER, surface
from tests.release.write_0_1_0 import worth_keeping
from tests.studies import Folder
from tests.tiny import blobs, save_tiny_model

NEW_TEXTS = ["the cat of ann", "a dog for bo", "zzz"]
TEXT = {
    "study": "text",
    "tasks": {
        "pets": {
            "train": "pets.csv",
            "columns": {"group": "owner"},
            "template": "it is {text}",
            "tests": {"loud": "loud.csv"},
        },
        "tags": {"train": "tags.conll"},
    },
    "models": {"small": {"source": "model", "sentence_pooling": "mean"}},
    "settings": [
        {
            "tasks": ["pets"],
            "models": ["small"],
            "layers": [1, 2],
            "analyses": ["separability", "controls", "audit"],
        },
        {"tasks": ["pets"], "models": ["small"], "group": "train"},
        {"tasks": ["tags"], "models": ["small"], "group": "test"},
    ],
    "ensemble": {"hidden": [[], [16]], "activations": ["relu"], "epochs": 20},
    "metaprobe": {"points": 40, "weights": "soft", "train": True},
    "controls": {"seeds": 1},
}


def write_inputs(folder):
    save_tiny_model(folder / "model")
    (folder / "model/README.md").write_text("A tiny random model.")
    owners = [first + second for first in "abcdef" for second in ("n", "l", "do", "ra", "m")]
    rows = [f"the {pet} of {owner},{pet},{owner}\n" for owner in owners for pet in ("cat", "dog")]
    (folder / "pets.csv").write_text("text,label,owner\n" + "".join(rows))
    loud = [f"{pet} {number}!,{pet},{number}\n" for number in range(6) for pet in ("cat", "dog")]
    (folder / "loud.csv").write_text("text,label,owner\n" + "".join(loud))
    sentences = [f"{owner} N\nsaw V\n{number} NUM\n" for number, owner in enumerate(owners[:15])]
    (folder / "tags.conll").write_text("\n".join(sentences))


def predictions(results):
    """Each method's distributions for the new texts."""
    setting = load_setting(results, "pets", "small", 2)
    tables = {method: setting.predict(NEW_TEXTS, method=method) for method in setting.methods}
    return {method: table.filter(like="p:").to_numpy() for method, table in tables.items()}


def main():
    with tempfile.TemporaryDirectory() as scratch:
        write_inputs(folder := Path(scratch))
        (study := Folder(folder, TEXT)).run()
        found = {"signatures": surface.signatures(), "config": surface.config_keys()}
        (FOLDER / "0.2.0.json").write_text(json.dumps(found | surface.of_study(study), indent=0))
        np.savez(folder / "predictions.npz", **predictions(study.results))
        soft, queries = MetaProbe(weights="soft").fit(*blobs(0, width=4)), blobs(1, 2, 4)[0]
        soft.save(folder / "soft.safetensors")
        np.savez(folder / "answers.npz", queries=queries, soft=soft.predict_proba(queries))
        (folder / "text.yaml").write_text(yaml.safe_dump(TEXT))
        with tarfile.open(FOLDER / "0.2.0.tar.xz", "w:xz") as archive:
            archive.add(folder, ".", filter=worth_keeping)


if __name__ == "__main__":
    main()
