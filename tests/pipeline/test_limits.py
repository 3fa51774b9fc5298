"""Input past a limit is refused within a cap on memory and time, and reading is linear."""

import gzip
import json
import resource
import subprocess
import sys
import tracemalloc

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from metaprobe import InputError
from metaprobe.analyses.registry import ANALYSES
from metaprobe.analyses.separability.sampling import _pairs_at
from metaprobe.data.dataset import Dataset
from metaprobe.data.readers import containers
from metaprobe.data.spec import TaskSpec
from metaprobe.data.tasks import read_task
from metaprobe.foundation.artefacts import Stamp
from metaprobe.pipeline.runner import Job, _cause
from tests.studies import ROOT, Folder

GIGABYTES, CPU_SECONDS = 5, 120  # for each process, of which torch's libraries alone map about 3


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (GIGABYTES * 10**9,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS,) * 2)


def refusal(folder, task, analysis="geometry"):
    settings = [{"tasks": "t", "models": "bert", "analyses": analysis}]
    study = Folder(folder, {"study": "s", "tasks": {"t": task}, "settings": settings})
    target = "examples" if task["train"].endswith(".gz") else analysis
    return study.run("--cores", "1", target, fails=True, preexec_fn=capped)


@pytest.mark.parametrize("command", [["metaprobe", "run"], ["snakemake", "-s", ROOT / "Snakefile"]])
def test_nested_aliases_are_refused(command, tmp_path):
    lines = ["study: s", "settings:", "- &a0 [x, x, x, x, x, x, x, x, x]"]
    lines += [f"- &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]" for n in range(9)]
    (tmp_path / "bomb.yaml").write_text("\n".join(lines))
    done = subprocess.run(
        [sys.executable, "-m", *command, "--cores", "1", "--configfile", "bomb.yaml"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        preexec_fn=capped,
    )
    output = done.stdout + done.stderr
    assert "bomb.yaml, line" in output and "100,000 values" in output and len(output) < 2000


def test_an_error_in_a_large_config_is_short(tmp_path):
    settings = [[["x"] * 9] * 9] * 500
    output = Folder(tmp_path, {"study": "s", "settings": settings}).run(fails=True)
    assert "and 480 more problems" in output and len(output) < 10_000


@pytest.mark.slow
def test_a_gzip_of_one_line_of_three_gigabytes_is_refused(tmp_path):
    (tmp_path / "huge.csv.gz").write_bytes(gzip.compress(b"a" * 10**7) * 300)
    output = refusal(tmp_path, {"train": "huge.csv.gz"})
    assert "huge.csv.gz expands to over 29" in output and "100 times" in output


@pytest.mark.parametrize("name", ["a.npz", "a.h5", "a.parquet"])
def test_every_container_has_the_same_limit(name, tmp_path, monkeypatch):
    monkeypatch.setattr(containers, "ALWAYS_ALLOWED", 10**6)
    np.savez_compressed(tmp_path / "a.npz", X=np.zeros((1000, 1000)), y=np.arange(1000) % 2)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("X", (10**6, 1000), "f4", chunks=True)
    pq.write_table(
        pa.table({"text": ["a " * 5000] * 1000, "label": [0, 1] * 500}), tmp_path / "a.parquet"
    )
    with pytest.raises(InputError, match=f"{name} expands to over"):
        read_task("t", TaskSpec(train=str(tmp_path / name)), corpora=tmp_path, seed=0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("analysis", "limit"),
    [
        ("geometry", "`max_memory_gb` is 16"),
        ("audit", "the limit here is 5.0 GB"),
        pytest.param("controls", "the limit here is 5.0 GB", marks=pytest.mark.slow),
    ],
)
def test_ten_thousand_labels_are_refused(analysis, limit, tmp_path, random):
    np.savez(tmp_path / "ids.npz", X=random.normal(size=(30_000, 4)), y=np.arange(30_000) // 3)
    output = refusal(tmp_path, {"train": "ids.npz", "test": "ids.npz"}, analysis)
    assert "from ids.npz" in output and "10,000 labels" in output and limit in output


def test_memory_that_runs_out_anywhere_names_the_data_and_the_limit():
    config = {"study": "s", "settings": [{"tasks": "digits"}]}
    cause = _cause(Job({}, {}, {}, {"task": "digits"}, config, ANALYSES), MemoryError())
    assert cause.startswith("the task 'digits', from the catalogue: The job needs more than its")


@pytest.mark.parametrize("count", [2, 3, 50])
def test_pairs_of_labels_are_found_without_listing_them(count):
    every = np.column_stack(np.triu_indices(count, 1))
    np.testing.assert_array_equal(_pairs_at(np.arange(len(every)), count), every)
    assert _pairs_at(np.array([499_999_499_999]), 10**6).tolist() == [[999_998, 999_999]]


def write_tokens(folder, shape, length, total=6000):
    """A task with `total` targets, in texts of `length` words. Returns its keys."""
    texts = [[f"w{n}é" for n in range(start, start + length)] for start in range(0, total, length)]
    tags = ["ab"[n % 2] for n in range(length)]
    if shape == "conll":
        blocks = ("".join(map("{} {}\n".format, words, tags)) for words in texts)
        (folder / "a.conll").write_text("\n".join(blocks), "utf-8")
        return {"train": str(folder / "a.conll")}
    records, keys = [{"text": words, "label": tags} for words in texts], {}
    if shape == "characters":
        keys, records = {"offsets": "characters", "unit": "span"}, []
        for words in texts:
            starts = np.cumsum([0, *(len(word) + 1 for word in words)]).tolist()
            spans = zip(starts, starts[1:], tags, strict=False)
            targets = [{"span1": [start, end - 1], "label": tag} for start, end, tag in spans]
            records.append({"text": " ".join(words), "targets": targets})
    (folder / "a.jsonl").write_text("\n".join(map(json.dumps, records)))
    return {"train": str(folder / "a.jsonl"), **keys}


@pytest.mark.slow
@pytest.mark.parametrize("shape", ["conll", "lists", "characters"])
def test_a_token_tasks_memory_does_not_grow_with_its_texts(shape, tmp_path):
    peaks, sizes, path = [], [], tmp_path / "examples.parquet"
    for length in (20, 20, 1000):  # the first imports what reading needs
        spec = TaskSpec(**write_tokens(tmp_path, shape, length))
        tracemalloc.start()
        dataset = read_task("t", spec, corpora=tmp_path, seed=0)
        dataset.save(path, Stamp("examples", info={"size": dataset.size}))
        again, stamp = Dataset.load(path)
        assert len(set(again.passages)) == 6000 // length
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        sizes.append(pq.read_metadata(path).row_group(0).total_byte_size)
    assert peaks[2] < 1.5 * peaks[1] and sizes[2] < 1.5 * sizes[1]
    assert stamp.format == 2 and again.contents == dataset.contents
    assert again.target_texts.tolist() == dataset.target_texts.tolist()
    table = pd.read_parquet(path)
    assert table.text.tolist() == dataset.texts.tolist() and table.text.dtype != "category"
    np.testing.assert_array_equal(np.stack(table.words.ffill()), np.stack(dataset.words))
