"""A pass in shards equals one job's, resumes, and asks a cluster for what it would grant."""

import json
import re

import numpy as np
import pytest

from benchmarks.large_study import save_config_of_large_model
from metaprobe.analyses.registry import ANALYSES
from metaprobe.foundation.artefacts import load_matrix
from metaprobe.foundation.places import Place
from metaprobe.pipeline import resources
from metaprobe.pipeline.passes import Passes
from metaprobe.pipeline.study import Study
from tests.studies import Folder
from tests.tiny import save_tiny_chat_model

CHATS = {
    "study": "chats",
    "tasks": {"own": {"train": "chats.jsonl", "turns": "assistant"}},
    "models": {"small": {"source": "model", "sentence_pooling": "mean"}},
    "settings": [{"tasks": "own", "models": "small", "layers": "1-3", "analyses": "separability"}],
}
# It kills the first job that has embedded ten texts, each of which is stored at once.
KILLER = """
import os, pathlib
from metaprobe.encoders import vector_store
vector_store.SAVING_SECONDS, publish, count = 0, vector_store.Part.publish, [0]

def publish_and_die(part):
    publish(part)
    count[0] += 1
    if count[0] == 10 and not pathlib.Path("killed").exists():
        pathlib.Path("killed").touch()
        os.kill(os.getpid(), 9)

vector_store.Part.publish = publish_and_die
"""
EXAMPLES = 60


def chat_study(path, **options):
    study = Folder(path, CHATS, **options)
    save_tiny_chat_model(path / "model")
    with (path / "chats.jsonl").open("w") as lines:
        for n in range(EXAMPLES):
            said = [("system", "Be brief and kind."), ("user", f"Is {n // 2} odd?")]
            said += [("assistant", f"{'Yes' if n % 2 else 'No'}, {n}{' <|end|>' * (n == 41)}")]
            messages = [{"role": role, "content": content} for role, content in said]
            print(json.dumps({"messages": messages, "label": str(n % 2)}), file=lines)
    return study


def with_killer(study):
    (study.path / "sitecustomize.py").write_text(KILLER)
    study.environment["PYTHONPATH"] = str(study.path)
    return study


def stored(study):
    paths = sorted(study.results.glob("settings/own/small/*/vectors.npy"))
    return [load_matrix(path, "vectors") for path in paths]


def assert_same_vectors(study, other):
    assert len(stored(study)) == 3
    for (found, stamp), (expected, usual) in zip(stored(study), stored(other), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-4)
        # The test's cluster grants a GPU that is not there, which gives a warning.
        notes = [note for note in stamp.info["notes"] if note[0] != "warning"]
        assert (stamp.parameters, notes) == (usual.parameters, usual.info["notes"])
        assert stamp.info.keys() == usual.info.keys() and stamp.info["notes"]
    assert not list((study.results / ".cache").rglob("*.npy"))


def embedded(study, rule):
    logs = (path.read_text() for path in (study.results / "logs" / rule).rglob("*.log"))
    return sum(int(count) for log in logs for count in re.findall(r"Embedded (\d+)", log))


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    study = chat_study(tmp_path_factory.mktemp("whole"))
    study.run("--cores", "1", "embeddings")
    return study


@pytest.mark.slow
def test_a_killed_shard_loses_nothing_even_if_the_number_of_shards_changes(tmp_path, whole):
    study = with_killer(chat_study(tmp_path))
    study.config["embedding"] = {"shards": 3}
    study.run("--cores", "1", "--keep-going", "embeddings", fails=True)
    finished = embedded(study, "embed_shard")
    assert 0 < finished < EXAMPLES - 10
    study.config["embedding"] = {"shards": 2}
    study.run("--cores", "1", "embeddings")
    assert embedded(study, "embed_shard") == EXAMPLES - 10
    assert_same_vectors(study, whole)
    for shards in (1, 5):
        study.config["embedding"] = {"shards": shards}
        assert not study.planned("embeddings")
    assert {"embed_shard own", "join_shards own"} < study.planned("embeddings", "-R", "embed")


@pytest.mark.slow
def test_a_killed_pass_of_one_job_goes_on(tmp_path, whole):
    study = with_killer(chat_study(tmp_path))
    study.run("--cores", "1", "embeddings", fails=True)
    study.run("--cores", "1", "embeddings")
    assert embedded(study, "embed") == EXAMPLES - 10
    assert_same_vectors(study, whole)


@pytest.mark.slow
def test_shards_embed_only_the_texts_that_an_edit_changed(tmp_path, whole):
    study = whole.copy_to(tmp_path)
    study.config["embedding"] = {"shards": 70}
    assert not study.planned("embeddings")
    study.config["embedding"] = {"shards": 2}
    lines = tmp_path / "chats.jsonl"
    lines.write_text(lines.read_text().replace('Yes, 7"', 'Yes, seven"'))
    study.run("--cores", "1", "embeddings")
    assert embedded(study, "embed_shard") == 1


@pytest.mark.slow
def test_a_full_disk_is_foreseen_before_the_first_job(tmp_path):
    study = chat_study(tmp_path)
    (tmp_path / "sitecustomize.py").write_text(
        "import shutil\nusage = shutil.disk_usage('.')._replace(free=20_000)\n"
        "shutil.disk_usage = lambda _: usage\n"
    )
    study.environment["PYTHONPATH"] = str(tmp_path)
    assert "GB free. Make room" in study.run("--cores", "1", "embeddings", fails=True)
    assert not (study.results / "logs").exists()


def test_shards_get_what_is_set_for_embed(tmp_path):
    study = chat_study(tmp_path, may_use_gpus=True)
    study.config["embedding"] = {"shards": 2}
    output = study.run("--dry-run", "embeddings", "--set-resources", "embed:gpu=2")
    jobs = [job for job in output.split("rule ") if job.startswith(("embed_shard", "join_shards"))]
    assert sorted("gpu=2" in job for job in jobs) == [False, True, True]
    assert all(re.search(r"runtime=\d+", job) for job in jobs)


def test_a_large_file_is_read_to_plan_the_work(tmp_path, monkeypatch):
    study = chat_study(tmp_path)
    monkeypatch.chdir(tmp_path)
    planned = Study(study.config, ANALYSES)
    assert resources.size_of(planned, "own").examples > 3 * EXAMPLES
    monkeypatch.setattr(resources, "READ_TO_PLAN", 100)
    assert resources.size_of(planned, "own")[:2] == (48, 12)


def test_a_chat_model_of_eight_billion_parameters_asks_for_little_at_once(tmp_path, monkeypatch):
    study = chat_study(tmp_path)
    monkeypatch.chdir(tmp_path)
    save_config_of_large_model(tmp_path / "model")
    size = resources.Size(80_000, 20_000, 20_000_000, 1)
    monkeypatch.setattr(resources, "stored_size", lambda _: size)
    study.config["models"]["small"]["precision"] = "bfloat16"
    study.config["settings"][0] |= {"layers": "all", "analyses": ["controls", "interventions"]}
    planned, place = Study(study.config, ANALYSES), Place("small", layer=20)
    shards = Passes(planned, has_gpu=True, follows=False).shards
    assert shards.keys() == {"own/small", "own/small+random"} and shards["own/small"] >= 8
    layers = "_".join(map(str, range(33)))
    works = [
        planned.core.embed_shard("own", place, layers, "0", str(shards["own/small"])).work,
        planned.core.join_shards("own", place, layers).work,
        planned.analyses["controls"].fit_text_controls("own").work,
        planned.analyses["controls"].probe_controls("own", place).work,
        planned.analyses["interventions"].erase_layers("own", place.all_layers).work,
    ]
    assert all(w.runtime(1, has_gpu=True) <= 240 and w.mem_mb(1) <= 64_000 for w in works)
    assert works[0].runtime(1, has_gpu=False) > 50 * works[0].runtime(1, has_gpu=True)
