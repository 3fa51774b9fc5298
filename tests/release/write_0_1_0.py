"""Store studies, estimators and the public surface, as the imported metaprobe writes them."""

import json
import sys
import tarfile
import tempfile
import warnings
from pathlib import Path

import numpy as np
import yaml

from metaprobe import ClassifierEnsemble, DirectProbe, MetaProbe, geometric_features
from tests.release import surface
from tests.studies import CONFIG, Folder
from tests.tiny import blobs, rename_weights, save_sentence_model, save_tiny_model

# Later corrections have no reason to touch this study's vectors, clusters, ensembles or features.
SOUND = CONFIG | {
    "study": "sound",
    "ensemble": {"hidden": [[], [16]], "activations": ["relu"], "seeds": 2, "epochs": 20},
    "metaprobe": {"points": 40, "shards": 2},
    "controls": {"seeds": 1},
    "ambiguity": CONFIG["ambiguity"] | {"models": ["small"], "random_model": True},
}
# This one holds results that the first release got wrong, beside others that it got right.
FAULTY = {
    "study": "faulty",
    "tasks": {
        "plain": {"train": "plain.csv"},
        "prompts": {"train": "prompts.jsonl"},
        "words": {"train": "plain.csv", "unit": "token"},
        "repeats": {"train": "repeats.npz", "test": "repeats.npz"},
    },
    "models": {
        "small": {"source": "model"},
        "compiled": {"source": "compiled"},
        "sentences": {"source": "sentences"},
    },
    "settings": [
        {"tasks": ["plain"], "models": ["small"], "layers": [0, 2], "analyses": ["geometry"]},
        {"tasks": ["plain"], "models": ["compiled", "sentences"], "analyses": ["geometry"]},
        {"tasks": ["prompts"], "models": ["small"], "analyses": ["geometry"]},
        {"tasks": ["words"], "models": ["sentences"], "analyses": ["geometry"]},
        {"tasks": ["repeats"]},
    ],
    "metaprobe": {"weights": "universal"},
}


def write_faulty_inputs(folder):
    rows = [(f"{word} {number}", word) for word in ("cat", "dog") for number in range(12)]
    lines = [f"{text},{label},0\n" for text, label in rows]
    (folder / "plain.csv").write_text("text,label,index\n" + "".join(lines))
    records = [json.dumps({"text": f"{text} ", "label": label}) for text, label in rows]
    (folder / "prompts.jsonl").write_text("\n".join(records))
    rename_weights(save_tiny_model(folder / "compiled"), lambda name: f"_orig_mod.{name}")
    save_sentence_model(folder / "sentences")
    # One vector is labelled 1 nineteen times, and -1 once.
    X, y = blobs(0, n=10, width=40, spread=9)
    np.savez(folder / "repeats.npz", X=X[[*range(30), *[29] * 19]], y=np.r_[y - 1, [1] * 18, -1])


def write_estimators(folder):
    X, codes = blobs(0, n=15, width=4, spread=2.5)
    X, y = np.vstack([X, X[0], X[0]]), np.array(["a", "b", "c"])[np.r_[codes, 0, 1]]
    ensemble = ClassifierEnsemble(hidden=[(), (8,)], seeds=2, epochs=20, device="cpu")
    meta = MetaProbe(k=3, n_points=60, ensemble=ensemble, probe=DirectProbe(n_jobs=1))
    probe, queries = DirectProbe(), blobs(1, n=4, width=4)[0]
    with warnings.catch_warnings(action="ignore"):
        for estimator in (probe, ensemble, meta):
            estimator.fit(X, y).save(folder / f"{type(estimator).__name__}.safetensors")
    np.savez(
        folder / "answers.npz",
        queries=queries,
        cluster_ids=probe.cluster_ids_,
        cluster_distances=probe.cluster_distances_,
        conflicts=probe.conflicts_,
        features=geometric_features(probe, queries, 3).values,
        DirectProbe=probe.transform(queries),
        ClassifierEnsemble=ensemble.predict_proba(queries),
        MetaProbe=meta.predict_proba(queries),
    )


def worth_keeping(member):
    """Leave out what any run makes again, and what names the machine that wrote it."""
    parts = Path(member.name).parts
    if {"logs", "figures", "report.html"} & set(parts):
        return None
    if parts[:1] == (".snakemake",) and parts[1:2] not in ((), ("metadata",), ("incomplete",)):
        return None
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def main(name):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        sound, faulty = Folder(folder, SOUND).fill(), Folder(folder, FAULTY)
        write_faulty_inputs(folder)
        write_estimators(folder)
        # The shipped weights' own path would name this machine in Snakemake's records.
        faulty.run("clusters", "features", "baselines", "geometry")
        sound.run()
        found = {"signatures": surface.signatures(), "config": surface.config_keys()}
        found |= surface.of_study(sound)
        for study in (sound, faulty):
            (folder / f"{study.config['study']}.yaml").write_text(yaml.safe_dump(study.config))
        Path(__file__).with_name(f"{name}.json").write_text(json.dumps(found, indent=0) + "\n")
        with tarfile.open(Path(__file__).with_name(f"{name}.tar.xz"), "w:xz") as archive:
            archive.add(folder, ".", filter=worth_keeping)


if __name__ == "__main__":
    main(sys.argv[1])
