"""Studies with unusual names, layers and models end in a result or in a clear message."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from metaprobe import InputError, load_results
from metaprobe.analyses.registry import ANALYSES
from metaprobe.encoders.fetching import fetch_model
from metaprobe.encoders.spec import ModelSpec
from metaprobe.foundation.artefacts import Stamp, read_stamp, save_record
from metaprobe.pipeline.job import Job
from metaprobe.pipeline.stages import data, embedding
from tests.configs import checked
from tests.studies import Folder
from tests.tiny import save_tiny_decoder

ROWS = "text,label\n" + "".join(
    f"{word} {n} ,{word}\n" for word in ("cat", "dog") for n in range(9)
)


@pytest.fixture(scope="module")
def awkward(tmp_path_factory, tiny_model):
    """A task named like a folder of ours, in a file with braces, at a constant layer."""
    config = {
        "study": "settings",
        "tasks": {"settings": {"train": "run {1}.csv"}},
        "models": {"m": {"source": str(tiny_model)}},
        "settings": [{"tasks": "settings", "models": "m", "layers": 0, "analyses": "geometry"}],
    }
    study = Folder(tmp_path_factory.mktemp("awkward"), config)
    (study.path / "run {1}.csv").write_text(ROWS)
    return study, study.run("tables")


@pytest.mark.slow
def test_a_task_named_settings_in_a_file_with_braces(awkward):
    study, _ = awkward
    geometry = load_results(study.results)["geometry"]
    assert geometry[["task", "layer"]].values.tolist() == [["settings", 0]]
    (study.path / "run {1}.csv").write_text(ROWS + "one more,cat\n")
    planned = study.planned("tables")
    (study.path / "run {1}.csv").write_text(ROWS)
    assert "embed settings" in planned


def test_a_constant_layer_is_one_note_that_does_not_blame_the_data(awkward):
    study, output = awkward
    assert load_results(study.results)["warnings"].kind.tolist() == ["constant layer"]
    assert load_results(study.results)["geometry"].filter(like="margin").isna().all(axis=None)
    assert output.count("The data is not at fault") == 1


@pytest.mark.slow
def test_unlike_poolings_and_a_control_below_chance_are_noted(tmp_path, tiny_model):
    """Each city is true in training and false in the test, or the other way round."""
    for name, flip in (("a.csv", 0), ("b.csv", 1)):
        rows = [f"city{n} is {name},{(n + flip) % 2}" for n in range(30)]
        (tmp_path / name).write_text("\n".join(["text,label", *rows]))
    config = {
        "study": "s",
        "tasks": {"t": {"train": "a.csv", "test": "b.csv"}},
        "models": {
            "e": {"source": str(tiny_model)},
            "d": {"source": "decoder", "sentence_pooling": "last"},
        },
        "settings": [
            {"tasks": "t", "models": "e", "analyses": "controls"},
            {"tasks": "t", "models": "d", "analyses": "geometry"},
        ],
        "controls": {"random_model": False, "selectivity": False, "description_length": False},
    }
    save_tiny_decoder(tmp_path / "decoder")
    (study := Folder(tmp_path, config)).run("tables")
    notes = load_results(study.results)["warnings"].set_index("kind")
    assert "(e: first, d: last)" in notes.detail["poolings differ"]
    assert notes["where"]["control below chance"] == "t/e/2"


def test_the_stamp_has_the_dtype_that_was_used(finished):
    setting = finished.results / "settings/own/small/2"
    for name in ("vectors.json", "members/0.safetensors"):
        info = read_stamp(setting / name).info
        on_gpu = name != "vectors.json" and info["device"] != "cpu"
        assert info["dtype"] == ("tf32" if on_gpu else "float32")


def test_every_layer_of_a_decoder_can_be_probed_on_sentences():
    study = checked(
        {"study": "s", "settings": [{"tasks": "trec-6", "models": "gpt2", "layers": "all"}]}
    )
    assert [setting.layer for setting in study.settings()] == list(range(13))


def embed_rows(model, local, **task):
    """Run the stages that read `ROWS` and embed them, in this process. Return the notes."""
    examples, record = "results/s/tasks/t/examples.parquet", "results/s/models/m.json"
    params = {"task": {"train": "a.csv", **task}, "seed": 0, "domain": None}
    inputs = {"files": ["a.csv"], "corpora": []}
    data.read_task(Job(inputs, {"examples": [examples]}, params, {"task": "t"}, {"study": "s"}))
    save_record(record, {"local": local, "sha256": {}}, Stamp("model"))
    job = Job(
        {"examples": [examples], "model": [record]},
        {"layers": ["results/s/passes/t/m/2"]},
        {"model": model, "random_seed": None},
        {"task": "t", "model": "m", "layers": "2"},
        {"study": "s", "settings": [{"tasks": ["digits"]}]},
        ANALYSES,
    )
    embedding.embed(job)
    return read_stamp("results/s/passes/t/m/2/2.json").info["notes"]


@pytest.fixture
def rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text(ROWS)


def test_a_pruned_model_is_fetched_again_at_the_same_commit(rows, tiny_model, hub):
    commit = hub.publish("lab/model", tiny_model)
    local = fetch_model(ModelSpec(source="lab/model"))
    hub.publish("lab/model", tiny_model, **{"README.md": "The branch has moved."})
    shutil.rmtree(hub.cache)
    embed_rows({"source": "lab/model"}, local)
    assert [path.name for path in hub.cache.glob("*/snapshots/*")] == [commit]

    shutil.rmtree(hub.cache)
    hub.failing["config.json"] = 400
    with pytest.raises(InputError, match=f"'lab/model', revision='{commit}'"):
        embed_rows({"source": "lab/model"}, local)


def test_a_model_that_was_recorded_without_weights_gets_them(rows, tiny_model, hub):
    hub.publish("lab/model", tiny_model)
    local = fetch_model(ModelSpec(source="lab/model"))
    (weights := Path(local["source"], "model.safetensors")).unlink()
    embed_rows({"source": "lab/model"}, local)
    assert weights.exists()


def test_trimming_is_refused_where_it_changes_the_pooled_token(rows, tmp_path, tiny_model):
    decoder = {"source": str(save_tiny_decoder(tmp_path / "decoder"))}
    hub = {"source": "lab/model"}
    with pytest.raises(InputError, match=r"a\.csv, line 2 and 17 more.*last token.*`strip`"):
        embed_rows(hub, decoder)
    assert not embed_rows(hub, decoder, strip=False) and not embed_rows(hub, decoder, strip=True)
    ((kind, _),) = embed_rows(hub | {"sentence_pooling": "mean"}, decoder)
    assert kind == "trimmed"
    assert not embed_rows(hub | {"sentence_pooling": "last"}, {"source": str(tiny_model)})
    (tmp_path / "a.csv").write_text(ROWS.replace(" ,", ",") + "one stray space ,cat\n")
    assert [kind for kind, _ in embed_rows(hub, decoder)] == ["trimmed"]


@pytest.mark.slow
def test_the_smallest_study_has_a_report(tmp_path):
    """One setting of two labels that overlap, so that most tables have one row or none."""
    analyses = ["separability", "geometry", "controls", "audit"]
    config = {"study": "s", "tasks": {"t": {"train": "t.npz"}}, "controls": {"seeds": 1}}
    study = Folder(tmp_path, config | {"settings": [{"tasks": "t", "analyses": analyses}]})
    np.savez(tmp_path / "t.npz", X=np.random.default_rng(0).normal(size=(80, 2)), y=[0, 1] * 40)
    study.run()
    page = (study.results / "report.html").read_text()
    assert "does not clearly separate" in page and "cannot tell which examples are" in page
    assert load_results(study.results)["audit_margins"].margin.tolist() == [0]


@pytest.mark.slow
def test_a_changed_corpus_is_refused_until_it_is_listed(tmp_path):
    (tmp_path / "copies/lava").mkdir(parents=True)
    (tmp_path / "copies/lava/lava.json").write_text("[]")
    study = Folder(tmp_path, {"study": "s", "ambiguity": {"domains": ["lava"]}})
    study.environment["METAPROBE_DATA"] = str(tmp_path / "copies")
    assert "`modified_corpora: [lava]`" in study.run("results/s/corpora/lava", fails=True)
    study.config["modified_corpora"] = ["lava"]
    assert "differs from the pinned file" in study.run("results/s/corpora/lava")
