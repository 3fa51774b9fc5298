"""After any edits and partial runs, a study equals one that was run from nothing.

Snakemake runs in this process, so that its workers import the libraries only once. For other
sequences of edits, set METAPROBE_EDIT_SEEDS to a list such as "1 2 3".
"""

import copy
import os
import random
import shutil
import warnings
from fnmatch import fnmatch
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from snakemake.cli import args_to_api, parse_args

from metaprobe import InputError, load_results, load_setting
from metaprobe.freshness.stored_study import StoredStudy
from metaprobe.pipeline import workers
from tests.studies import ROOT
from tests.tiny import blobs, save_tiny_model

pytestmark = pytest.mark.slow

START = {
    "study": "edited",
    "tasks": {
        "ready": {"train": "ready.npz"},
        "pets": {"train": "pets.csv"},
        "twin": {"train": "pets.csv", "test": "test.csv"},  # it shares its texts with `pets`
    },
    "models": {"small": {"source": "model"}},
    "settings": [
        {"tasks": ["ready"], "layers": [0], "analyses": ["metaprobe"]},
        {"tasks": ["pets"], "models": ["small"], "layers": [2], "analyses": ["geometry", "audit"]},
        {"tasks": ["twin"], "models": ["small"], "layers": [2], "analyses": ["geometry"]},
    ],
    "ensemble": {"hidden": [[], [8]], "activations": ["relu"], "epochs": 10},
    "metaprobe": {"points": 30},
    "separability": {"per_label": 3},
    "controls": {"seeds": 1, "description_length": False, "selectivity": False},
}
# The costly results that an edit may have made again, as patterns of paths in the study's folder.
READY, PETS, TWIN = (["*/ready*/*"], ["*/pets*/*"], ["*/twin/*"])
MEMBERS, FEATURES, NOTHING = ["*/members/*"], ["*/features/*"], []
COSTLY = ("passes/*/*/*/*.npy", "settings/*/*/*/clusters.*", "settings/*/*/*/[mf]e*s/*")

# A key's path, the two values that it takes in turn (None leaves it out), and what it may affect.
KEYS = [
    ("seed", 1, None, READY + PETS),
    ("tasks.ready.test_fraction", 0.3, None, READY),
    ("tasks.ready.max_train", 40, None, READY),
    ("tasks.pets.template", "so {text}", None, PETS),
    ("tasks.twin.template", "so {text}", None, TWIN),
    ("tasks.pets.columns", {"group": "owner"}, None, PETS),
    ("tasks.pets.ignore_labels", ["eel"], None, PETS),
    ("tasks.twin.tests", {"again": "test.csv"}, None, TWIN),
    ("models.small.sentence_pooling", "mean", None, PETS + TWIN),
    ("models.small.subword_pooling", "last", None, PETS + TWIN),
    ("models.small.max_length", 10, None, PETS + TWIN),
    ("models.small.precision", "bfloat16", None, PETS + TWIN),
    ("embedding.shards", 2, None, NOTHING),
    ("geometry.solver", "highs", None, ["*/clusters.*", *FEATURES]),
    ("geometry.max_memory_gb", 32, None, NOTHING),
    ("ensemble.epochs", 15, 10, MEMBERS),
    ("ensemble.precision", "float32", None, MEMBERS),
    ("ensemble.hidden", [[], [4], [8]], [[], [8]], MEMBERS),
    ("ensemble.learning_rate", 0.01, None, MEMBERS),
    ("ensemble.shards", 2, None, MEMBERS),
    ("ensemble.keep_members", False, None, NOTHING),
    ("metaprobe.points", 40, 30, FEATURES),
    ("metaprobe.k", 2, None, FEATURES),
    ("metaprobe.shards", 2, None, FEATURES),
    ("metaprobe.penalty", 0.1, None, NOTHING),
    ("metaprobe.weights", "soft", None, FEATURES + MEMBERS),
    ("audit.threshold", 0.1, None, NOTHING),
    ("controls.random_model", False, None, NOTHING),
    ("settings.0.layers", [0, 1], [0], NOTHING),
    ("settings.1.layers", [1, 2], [2], NOTHING),
    ("settings.2.layers", [1], [2], NOTHING),
    ("settings.1.analyses", ["controls", "separability"], ["geometry", "audit"], NOTHING),
    ("settings.0.analyses", ["geometry"], ["metaprobe"], NOTHING),
]


def write_vectors(seed):
    """The labels are the same for every seed."""
    X, y = blobs(seed, n=20, width=10, spread=6)
    np.savez("ready.npz", X=np.stack([X, X[:, ::-1] ** 3]), y=y)


def write_texts(name, numbers):
    rows = [f"{pet} {n}x,{pet},o{n % 14}\n" for n in numbers for pet in ("cat", "dog", "eel")]
    Path(name).write_text("text,label,owner\n" + "".join(rows))


class Editor:
    """Each edit returns the patterns of the costly results that it may affect."""

    def __init__(self, seed):
        self.random, self.config, self.names = random.Random(seed), copy.deepcopy(START), {}
        self.edits = [(self.toggle, key) for key in KEYS]
        others = [self.vectors, self.texts, self.weights, self.rename, self.reorder, self.litter]
        self.edits += [(edit, ()) for edit in [*others, self.delete, *[self.copy] * 4]]
        self.edits += [(self.toggle, key) for key in self.random.sample(KEYS, 7)]  # and back
        self.random.shuffle(self.edits)

    def toggle(self, path, one, other, affected):
        *parents, key = path.split(".")
        section = self.config
        for part in parents:
            section = section[int(part)] if part.isdecimal() else section.setdefault(part, {})
        section[key] = other if section.get(key) == one else one
        if section[key] is None:
            del section[key]
        return affected

    def vectors(self):
        write_vectors(seed=1)
        os.utime("ready.npz", (1e9, 1e9))
        return READY

    def texts(self):
        write_texts("pets.csv", range(3, 18))
        return PETS + TWIN

    def weights(self):
        save_tiny_model(Path("model"), seed=1)
        return PETS + TWIN

    def rename(self):
        self.names["pets"] = "pets2"
        return NOTHING

    def reorder(self):
        self.names["reversed"] = True
        return NOTHING

    def litter(self):
        Path("model/.DS_Store").write_text("a window's position")
        Path("pets.csv").touch()
        return NOTHING

    def delete(self):
        shutil.rmtree("results/edited/passes")
        return NOTHING

    def copy(self):
        """As a copy is: with no .snakemake/, and with dates in any order."""
        shutil.rmtree(".snakemake", ignore_errors=True)
        for path in sorted(Path().rglob("*")):
            os.utime(path, (self.random.uniform(1e9, 1.5e9),) * 2)
        return NOTHING

    def current(self, study):
        config = copy.deepcopy(self.config) | {"study": study}
        config["tasks"] = {self.names.get(name, name): own for name, own in config["tasks"].items()}
        for block in config["settings"]:
            block["tasks"] = [self.names.get(name, name) for name in block["tasks"]]
        if "reversed" in self.names:
            config["settings"].reverse()
        return config


def run(config, *targets):
    Path("config.yaml").write_text(yaml.safe_dump(config))
    if not targets:  # all but the report
        targets = ["tables", *(["ensembles"] if "keep_members" not in config["ensemble"] else [])]
    arguments = ["--configfile", "config.yaml", "--cores", "1", "--resources", "gpu=0"]
    parser, parsed = parse_args([*targets, *arguments, "-s", str(ROOT / "Snakefile")])
    assert args_to_api(parsed, parser)


def costly_results():
    folder = Path("results/edited")
    found = (path for pattern in COSTLY for path in folder.glob(pattern))
    return {str(path.relative_to(folder)): path.stat().st_mtime_ns for path in found}


def tables(study):
    found = load_results(f"results/{study}")
    return {name: own.drop(columns="seconds", errors="ignore") for name, own in found.items()}


def predictions(study, config):
    found, texts, vectors = {}, ["cat 99", "a dog"], np.linspace(-3, 3, 20).reshape(2, 10)
    for task in [*START["tasks"], "pets2"]:
        for layer in (None, "last", 0, 1, 2):
            try:
                setting = load_setting(f"results/{study}", task, layer=layer)
            except InputError as error:
                found[task, layer] = str(error).replace(study, "")
                continue
            found[task, layer] = setting.layer, setting.methods
            for method in setting.methods if isinstance(layer, int) else ():
                given = vectors if task == "ready" else texts
                found[task, layer, method] = setting.predict(given, method=method).to_csv()
    assert sum(len(key) == 3 for key in found) >= len(config["settings"])
    return found


@pytest.fixture
def folder(tmp_path, monkeypatch):
    # Each text is embedded alone, since its neighbours in a batch would change the rounding.
    patch = "from metaprobe.encoders.spec import BATCH_TOKENS\nBATCH_TOKENS['cpu'] = 1\n"
    (tmp_path / "sitecustomize.py").write_text(patch)
    before = dict(os.environ)
    os.environ["PYTHONPATH"] = str(tmp_path)
    (tmp_path / "study").mkdir()
    monkeypatch.chdir(tmp_path / "study")
    yield
    while not workers._idle.empty():
        workers._idle.get().shutdown()
    os.environ.clear()
    os.environ.update(before)


@pytest.mark.parametrize("seed", os.environ.get("METAPROBE_EDIT_SEEDS", "0").split())
def test_an_edited_study_equals_a_new_one_and_redoes_only_what_it_must(seed, folder):
    write_vectors(seed=0)
    write_texts("pets.csv", range(15))
    write_texts("test.csv", range(20, 24))
    save_tiny_model(Path("model"))
    editor, doubtful = Editor(int(seed)), set()
    run(editor.current("edited"))
    while editor.edits:
        batch = [editor.edits.pop() for _ in editor.edits[: editor.random.randint(2, 5)]]
        story = [(edit.__name__, *arguments[:1]) for edit, arguments in batch]
        print("Edits:", story)
        affected = [pattern for edit, arguments in batch for pattern in edit(*arguments)]
        before, config = costly_results(), editor.current("edited")
        shutil.rmtree("results/fresh", ignore_errors=True)
        run(editor.current("fresh"))
        expected = tables("fresh")

        run(config, editor.random.choice(["examples", "embeddings", "clusters", "distributions"]))
        with warnings.catch_warnings(action="ignore"):
            try:
                partial = tables("edited")
            except InputError:  # none is current
                partial = {}
        run(config)
        found = tables("edited")
        assert found.keys() == expected.keys() >= partial.keys(), story
        for name, table in [*partial.items(), *found.items()]:
            pd.testing.assert_frame_equal(table, expected[name], obj=f"{name} after {story}")
        assert predictions("edited", config) == predictions("fresh", config), story

        after = costly_results()
        redone = {path for path, time in before.items() if after.get(path, time) != time}
        # A result that the config had dropped may have gone out of date in an earlier round.
        doubtful |= {path for path in before if any(fnmatch(path, own) for own in affected)}
        assert redone <= doubtful, story
        steps = StoredStudy("results/edited", watch_models=False).plan["steps"]
        wanted = tuple(path for step in steps for path in step["outputs"])
        doubtful = {path for path in doubtful if not path.startswith(wanted)}
