"""Every analysis on every kind of input that it accepts, through to the page and its LaTeX."""

import base64
import gzip
import json
import re
from xml.etree import ElementTree

import numpy as np
import pytest

from metaprobe import load_results
from tests.studies import Folder
from tests.tex import typeset
from tests.tiny import save_tiny_chat_model

pytestmark = pytest.mark.slow

LABELS = ["<b>$x_1$ & 好</b>", "100% \\n{ą} 😀"]
ENDINGS = ["line\nbreak", "tab\there", "é ‖ “#” ~^", "\\end{document}", "</script>", "Ж\x07\r\n好"]
SPAN = {"offsets": "characters"}
INPUTS = {
    "sentences": {},
    "spans": {"unit": "span", **SPAN},
    "span-pairs": {"unit": "span_pair", **SPAN},
    "pairs": {"columns": {"text_pair": "second"}},
    "chats": {"columns": {"text": "chat"}},
}
TARGETS = {"continuous": "amounts", "multilabel": "tags"}
OF_CLASSES = ["controls", "separability", "geometry", "audit", "metaprobe"]
ANSWERS = dict(zip(LABELS, "!?", strict=True))


def write_inputs(folder):
    save_tiny_chat_model(folder / "model")
    random, rows = np.random.default_rng(0), []
    for number in range(72):
        code, words = number % 2, " ".join(map("".join, random.choice(list("klmnop"), (2, 4))))
        text = f"{'ab'[code] * 3} {words} {ENDINGS[number // 2 % 6]} {'ab'[code]}"
        row = {"text": text, "second": f"{ENDINGS[number % 6]} {words}", "label": LABELS[code]}
        row["chat"] = [
            {"role": "system", "content": "Be\nbrief."},
            {"role": "user", "content": text},
        ]
        row |= {
            "start": 0,
            "end": 8,
            "head_start": 0,
            "head_end": 3,
            "tail_start": 4,
            "tail_end": 8,
        }
        row["amounts"] = [code + random.normal() / 4, random.normal()]
        rows.append(row | {"tags": [LABELS[0]] * code + [LABELS[1]] * (number % 3 == 0)})
    X = random.normal(size=(2, 72, 8)) + np.arange(72)[:, None] % 2
    np.savez(folder / "classes.npz", X=X, y=[row["label"] for row in rows])
    np.savez(folder / "continuous.npz", X=X, y=[row["amounts"] for row in rows])
    tags = [[int(label in row["tags"]) for label in LABELS] for row in rows]
    np.savez(folder / "multilabel.npz", X=X, y=tags)
    for name, part in (("train", rows[:56]), ("other", rows[56:])):
        (folder / f"{name}.jsonl").write_text("\n".join(map(json.dumps, part)))


def config():
    files = {"train": "train.jsonl", "tests": {"other": "other.jsonl"}, "test_fraction": 0.3}
    tasks = {name: files | {"answers": ANSWERS} | keys for name, keys in INPUTS.items()}
    of_values = {
        f"{name}-{target}": files
        | keys
        | {"target": target, "columns": keys.get("columns", {}) | {"label": column}}
        for name, keys in INPUTS.items()
        for target, column in TARGETS.items()
    }
    ready = {f"ready-{kind}": {"train": f"{kind}.npz", "target": kind} for kind in TARGETS}
    text = {"models": "small", "layers": 1}
    every = [*OF_CLASSES, "interventions"]
    sites = ["attention", "mlp", "heads"]
    return {
        "study": "every",
        "tasks": tasks | of_values | ready | {"ready": {"train": "classes.npz"}},
        "models": {"small": {"source": "model"}},
        "settings": [
            text | {"tasks": list(tasks), "analyses": every},
            text | {"tasks": "chats", "sites": sites, "analyses": every},
            text
            | {"tasks": "span-pairs", "sites": "heads", "analyses": ["controls", "interventions"]},
            text | {"tasks": list(of_values), "analyses": "controls"},
            text
            | {
                "tasks": ["chats-continuous", "spans-multilabel"],
                "sites": sites,
                "analyses": "controls",
            },
            text | {"tasks": "chats", "sites": "mlp", "group": "test"},
            {"tasks": "ready", "analyses": OF_CLASSES},
            {"tasks": "ready", "layers": 1, "group": "train"},
            {"tasks": list(ready), "analyses": "controls"},
        ],
        "controls": {"seeds": 1, "description_length": False},
        "interventions": {"controls": 5},
        "ensemble": {"hidden": [[]], "seeds": 2, "epochs": 10},
        "metaprobe": {"points": 40},
        "low_data": {"tasks": "chats", "percents": [50], "draws": 2},
        "domains": {"own": {"table": "train.jsonl", "ambiguous_label": LABELS[0]}},
        "ambiguity": {
            "domains": "own",
            "models": "small",
            "layers": 1,
            "poolings": "mean",
            "repeats": 1,
        },
    }


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = Folder(tmp_path_factory.mktemp("every"), config())
    write_inputs(folder.path)
    folder.run("--keep-going")
    return folder


def test_every_task_and_site_gets_its_verdicts(study):
    results = load_results(study.results)
    probed = {(row.task, row.site) for row in results["controls_verdicts"].itertuples()}
    assert probed == {(row.task, row.site) for row in results._rows} and len(probed) == 28
    assert all(row.represented.finding is not None for row in results._rows)
    used = {(row.task, row.site) for row in results._rows if row.used.finding is not None}
    assert used == {(row.task, row.site) for row in results["interventions"].itertuples()}
    for name in ("geometry", "separability", "audit", "accuracy", "test_scores", "test_matrix"):
        assert set(results[name].query("task == 'chats'").site) == {
            "residual",
            "attention",
            "mlp",
            "heads",
        }
    assert {"low_data", "transfer", "ambiguity_verdicts"} <= set(results)


def test_nothing_that_a_reader_sees_is_a_packed_name_or_number(study):
    page = (study.results / "report.html").read_text()
    shown = [re.sub(r"<[^>]*>", " ", page), (study.results / "findings.txt").read_text()]
    shown += [table.to_csv() for table in load_results(study.results).values()]
    for figure in (study.results / "figures").glob("*.svg"):
        shown.append(" ".join(ElementTree.parse(figure).getroot().itertext()))
    for text in shown:
        assert not re.findall(r".{,60}(?:small\+\w+|(?<![\d.])100000000\d{4})", text)
    assert "<b>$x" not in page and "&lt;b&gt;$x_1$ &amp; 好" in page


def test_all_its_latex_can_be_set(study, tmp_path):
    files = {path.name: path.read_text() for path in (study.results / "tables").glob("*.tex")}
    page = (study.results / "report.html").read_text()
    for name, packed in re.findall(r'data-name="([^"]*\.tex)" data-gzip="([^"]*)"', page):
        files.setdefault(name, gzip.decompress(base64.b64decode(packed)).decode())
    too_wide, printed = typeset(files, tmp_path)
    assert len(files) > 80 and not too_wide and "line break" in "".join(printed.values())
