"""Patching in a study, from files; and the known answers in GPT-2."""

import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
import yaml

from metaprobe import InputError, load_results, patch
from metaprobe.analyses.registry import ANALYSES
from metaprobe.data.catalogue import BUNDLED
from metaprobe.data.spec import TaskSpec
from metaprobe.data.tasks import read_task
from metaprobe.pipeline.study import Study
from tests.studies import ROOT, Folder
from tests.tiny import save_tiny_chat_model

PAIRS = pd.DataFrame(
    {
        "clean": [f"cat {n} is:" for n in range(10)],
        "corrupted": [f"dog {n} is:" for n in range(10)],
        "right": [["x", "y"]] + [["x"]] * 9,
        "wrong": "z",
        "split": ["train", "test"] * 5,
        "animal": "cat",
    }
)
COLUMNS = {"text": "clean", "corrupt": "corrupted", "answer": "right"}
CONFIG = {
    "study": "pairs",
    "tasks": {"pets": {"train": "pairs.csv", "columns": COLUMNS}},
    "models": {"small": {"source": "model"}},
    "settings": [
        {
            "tasks": "pets",
            "models": "small",
            "layers": "1-2",
            "sites": ["residual", "heads"],
            "analyses": "patching",
        }
    ],
    "patching": {"together": [[1, 0], [3, 1]]},
}


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet", "xlsx"])
def test_every_format_gives_all_the_pairs_in_order(tmp_path, suffix):
    path, table = tmp_path / f"pairs.{suffix}", PAIRS
    if suffix == "jsonl":
        table.to_json(path, orient="records", lines=True)
    else:
        getattr(table, {"xlsx": "to_excel"}.get(suffix, f"to_{suffix}"))(path, index=False)
    spec = TaskSpec(train=str(path), columns=COLUMNS | {"spans": ["animal"]})
    dataset = read_task("pets", spec, corpora=tmp_path, seed=0)
    assert dataset.texts.tolist() == table[["clean", "corrupted"]].to_numpy().ravel().tolist()
    cells = {"answer": ["x", "y"], "wrong": ["z"], "spans": {"animal": "cat"}}
    assert list(map(json.loads, dataset.answer_columns[:2])) == [cells] * 2
    assert dataset.n_train == 20 and len(set(dataset.groups)) == 10


def test_a_span_may_be_quoted_and_have_a_comma(tmp_path):
    path = tmp_path / "pairs.csv"
    path.write_text(
        'clean,corrupt,answer,wrong,place\n"In Rome, Italy",In Oslo,a,b,"Rome, Italy"\n'
    )
    spec = TaskSpec(
        train=str(path), columns={"text": "clean", "corrupt": "corrupt", "spans": "place"}
    )
    cells = json.loads(read_task("places", spec, corpora=tmp_path, seed=0).answer_columns[0])
    assert cells["spans"] == {"place": "Rome, Italy"}


@pytest.mark.parametrize(
    ("task", "block", "options", "message"),
    [
        ({}, {"analyses": "controls"}, {}, "needs labels, and the task has pairs"),
        ({"columns": {}}, {}, {}, "`patching` needs pairs of texts"),
        ({"columns": {"answer": "right"}}, {}, {}, "Name `columns.corrupt` too"),
        ({"max_train": 4}, {}, {}, "pairs have no use for `max_train`"),
        ({}, {}, {"position": "spans"}, "need each other"),
        ({}, {"sites": "residual"}, {}, "no setting patches heads"),
        ({}, {}, {"together": [9.1]}, "its layer and its number"),
    ],
)
def test_a_wrong_config_names_its_remedy(tmp_path, monkeypatch, task, block, options, message):
    monkeypatch.chdir(tmp_path)
    PAIRS.to_csv("pairs.csv")
    (tmp_path / "model").mkdir()
    (tmp_path / "model/config.json").write_text('{"n_layer": 4, "n_embd": 8}')
    config = CONFIG | {
        "tasks": {"pets": CONFIG["tasks"]["pets"] | task},
        "settings": [CONFIG["settings"][0] | block],
        "patching": CONFIG["patching"] | options if "analyses" not in block else {},
    }
    with pytest.raises(InputError, match=message):
        Study(config, ANALYSES)


@pytest.mark.slow
def test_a_study_equals_the_notebook_and_resumes_by_layer(tmp_path):
    study = Folder(tmp_path, CONFIG)
    model = save_tiny_chat_model(tmp_path / "model")
    PAIRS.to_csv(tmp_path / "pairs.csv", index=False)
    output = study.run("--cores", "1")
    found = load_results(study.results)
    given = PAIRS.clean, PAIRS.corrupted, model, PAIRS.right, PAIRS.wrong
    single = patch(*given, site=["residual", "heads"], layer="1-2")
    together = patch(*given, site="heads", together=CONFIG["patching"]["together"])
    keys = ["site", "layer", "head", "position"]
    both = pd.concat([single.table, together.table]).sort_values(keys)
    stored = found["patching"].sort_values(keys)
    np.testing.assert_allclose(stored["shift"], both["shift"], atol=1e-5)
    assert stored.exact.tolist() == both.exact.tolist()
    assert found["patching_gaps"].gap.item() == pytest.approx(single.gap.gap.item(), abs=1e-5)
    assert (
        "10 pairs of texts" in output
        and "figure-patching-pets-small" in (study.results / "report.html").read_text()
    )
    assert not re.search(r"layer \d\.0", (study.results / "findings.txt").read_text())
    shutil.rmtree(study.results / "settings/pets/small+heads/2")
    study.config["patching"] = {"together": [[0, 0]]}
    plan = study.run("--dry-run")
    assert plan.count("rule patch_layer:") == plan.count("rule patch_together:") == 1


def test_the_shipped_config_is_short_and_names_the_published_heads():
    text = (ROOT / "config/circuits.yaml").read_text()
    assert len(text.splitlines()) < 15
    assert len(Study(yaml.safe_load(text), ANALYSES).settings("patching")) == 3 * (13 + 12)


def bundled(name, count, corrupt="corrupt"):
    table = pd.read_csv(BUNDLED / f"{name}.train.tsv", sep="\t")[:count]
    return table.clean, table[corrupt], "gpt2", table.answer, table.wrong


@pytest.mark.slow
def test_gpt2s_published_heads_come_out():
    """Another subject shows the heads that inhibit it, and other names show the name movers."""

    def verdicts(corrupt, layers):
        given = bundled("indirect-object", 32, corrupt)
        table = patch(*given, site="heads", position="last", layer=layers).table
        return table.set_index(["layer", "head"]).verdict

    swapped, renamed = verdicts("corrupt", "7-8"), verdicts("renamed", "9-11")
    assert set(swapped.index[swapped == "yes"]) == {(7, 3), (7, 9), (8, 6), (8, 10)}
    assert set(renamed[[(9, 9), (9, 6), (10, 0)]]) == {"yes"}
    assert set(renamed[[(10, 7), (11, 10)]]) == {"opposite"}


@pytest.mark.slow
def test_a_capital_moves_from_the_country_to_the_last_token():
    (finding,) = patch(*bundled("capitals", 10), layer=[0, 4, 8, 12]).findings
    assert (
        finding.startswith("Yes, from token 3 (as in “France")
        and "to the last token by layer 12" in finding
    )
