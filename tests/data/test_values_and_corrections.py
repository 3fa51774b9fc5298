"""Continuous and multilabel targets in files, ids, and lists of corrections."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from metaprobe import InputError
from metaprobe.data.dataset import Dataset
from metaprobe.data.spec import TaskSpec
from metaprobe.data.tasks import read_task
from metaprobe.foundation.artefacts import Stamp
from metaprobe.foundation.schema import parse


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(name, content=None, **keys):
    if content is not None:
        Path(name).write_text(content)
    spec = parse(TaskSpec, {"train": name, "test_fraction": 0, **keys})
    return read_task("own", spec, corpora=None, seed=0)


def test_numbers_in_columns_lists_and_arrays():
    expected, keys = [[1.5, -2], [1234, 0.25]], {"target": "continuous"}
    columns = {"columns": {"label": ["x", "y"]}}
    np.savez("a.npz", X=np.eye(2), y=expected)
    found = [
        read("a.csv", "text,x,y\na,1.5,-2\nb,1234,.25\n", **columns, **keys),
        read("a.csv", "text;x;y\na;1,5;\N{MINUS SIGN}2\nb;1234;0,25\n", **columns, **keys),
        read("a.jsonl", '{"text":"a","label":[1.5,-2]}\n{"text":"b","label":[1234,0.25]}', **keys),
        read("a.npz", **keys),
    ]
    found[0].save("a.parquet", Stamp("examples"))
    for dataset in [*found, Dataset.load("a.parquet")[0]]:
        assert dataset.values.tolist() == expected
    assert found[0].classes == ["x", "y"]


@pytest.mark.parametrize("cell", ['"1,23,4"', "12 km", "inf"])
def test_a_doubtful_number_is_refused(cell):
    with pytest.raises(InputError, match=r"line 3: the label .* is not a number"):
        read("a.csv", f"text,label\na,2\nb,{cell}\n", target="continuous")


def test_a_missing_number_is_refused_unless_it_is_to_be_left_out():
    with pytest.raises(InputError, match=r"line 3.*`ignore_labels: \[null\]`"):
        read("a.csv", "text,label\na,2\nb,NA\nc,3\nd,-99\n", target="continuous")
    assert read("a.csv", target="continuous", ignore_labels=[None, -99]).values.tolist() == [
        [2],
        [3],
    ]


@pytest.mark.parametrize(
    ("name", "content", "keys"),
    [
        ("a.tsv", "text\tlabel\na\tjoy, fear\nb\t\nc\tjoy\n", {}),
        ("a.csv", "text,label\na,\"['joy', 'fear']\"\nb,[]\nc,['joy']\n", {}),
        ("a.csv", "text,fear,joy\na,1,1\nb,0,0\nc,0,1\n", {"columns": {"label": ["joy", "fear"]}}),
        ("a.txt", "__label__joy __label__fear a\nb\n__label__joy c\n", {}),
    ],
)
def test_several_labels_in_every_layout(name, content, keys):
    found = read(name, content, target="multilabel", **keys)
    assert (found.classes, found.values.tolist()) == (["fear", "joy"], [[1, 1], [0, 0], [0, 1]])


TABLE = "ticket,text,label\n" + "".join(f"0{n},=text {n},{'ab'[n % 2]}\n" for n in range(6))


def reviewed(name="r.tsv", **columns):
    frame = pd.DataFrame(columns)
    frame.to_excel(name) if name.endswith("xlsx") else frame.to_csv(name, sep="\t")
    return name


@pytest.mark.parametrize("name", ["r.tsv", "r.xlsx"])
def test_decisions_keep_drop_or_relabel(name):
    origins = [f"a.csv, line {n + 2}" for n in range(5)]
    decisions = ["B", " Drop", "keep", None, "label: c"]
    reviewed(name, origin=origins, text=[f"'=text {n}" for n in range(5)], decision=decisions)
    found = read("a.csv", TABLE, corrections=name)
    assert (
        list(found.labels) == list("babcb")
        and "changed 2 label(s), and dropped 1" in found.notes[0].detail
    )


def test_ids_find_rows_that_have_moved():
    name = reviewed(id=["03"], origin=["a.csv, line 2"], text=["=text 3"], decision=["a"])
    found = read("a.csv", TABLE, corrections=name, columns={"id": "ticket"})
    assert dict(zip(found.ids, found.labels, strict=True))["03"] == "a"
    with pytest.raises(InputError, match=r"r\.tsv, line 2.*`columns\.id`"):
        read("a.csv", corrections=name)


@pytest.mark.parametrize(
    ("decisions", "message"),
    [
        (["kep", ""], "nearest is 'keep'"),
        (["b", "drop"], "decide differently"),
        (["", ""], "no decision"),
    ],
)
def test_doubtful_decisions_are_refused(decisions, message):
    with pytest.raises(InputError, match=message):
        read("a.csv", TABLE, corrections=reviewed(origin=["a.csv, line 2"] * 2, decision=decisions))


def test_an_id_may_have_lost_its_leading_zero():
    Path("r.csv").write_text("id,text,decision\n3,=text 3,a\n")
    found = read("t.csv", TABLE, columns={"id": "ticket"}, corrections="r.csv")
    assert dict(zip(found.ids, found.labels, strict=True))["03"] == "a"
    Path("r.csv").write_text("id,text,decision\n3,another text,a\n")
    with pytest.raises(InputError, match="0 examples with the id '3'"):
        read("t.csv", columns={"id": "ticket"}, corrections="r.csv")


def test_a_row_of_totals_is_not_an_example():
    rows = "text,label\nOslo,1.5\nLima,2\nRome,4\nTotal,{}\n"
    assert len(read("t.csv", rows.format(3), target="continuous")) == 4
    with pytest.raises(InputError, match=r"t\.csv, line 5 holds the sums"):
        read("t.csv", rows.format(7.5), target="continuous")


def numbered(ids):
    rows = (f"{id_},text {n},{'xy'[n % 2]}\n" for n, id_ in enumerate(ids))
    return "id,text,label\n" + "".join(rows)


@pytest.mark.parametrize(
    ("ids", "saved", "message"),
    [
        (["1.1", "1.10"], "1.1", "whose id is '1.10'. A spreadsheet"),
        (["1234567890123450000", "1234567890123456789"], "1234567890123450000", "A spreadsheet"),
        (["a", "b"], "a", "0 examples with the id 'a' and this text"),
    ],
)
def test_a_decision_is_applied_only_to_the_text_that_it_shows(ids, saved, message):
    Path("r.tsv").write_text(f"id\ttext\tdecision\n{saved}\ttext 1\tdrop\n")
    with pytest.raises(InputError, match=message):
        read("a.csv", numbered([*ids, "c", "d"]), columns={"id": "id"}, corrections="r.tsv")


@pytest.mark.parametrize(("id_", "saved"), [("1234567890123456789", "1.23457E+18"), ("2", "2.0")])
def test_an_id_that_no_example_has_any_more_is_found_with_its_text(id_, saved):
    Path("r.tsv").write_text(f"id\ttext\tdecision\n{saved}\ttext 1\tdrop\n")
    found = read("a.csv", numbered(["7", id_, "c", "d"]), columns={"id": "id"}, corrections="r.tsv")
    assert found.ids.tolist() == ["7", "c", "d"]


def test_corrections_leave_the_test_set_alone_and_remember_what_to_keep():
    keys = {"columns": {"id": "id"}, "test_fraction": 0.3, "max_train": 20}
    before = read("a.csv", numbered(range(40)), **keys)
    decisions = zip(before.ids, ["drop", "keep", "x", "y", "drop"], strict=False)
    Path("r.txt").write_text("id\tdecision\n" + "".join(f"{n}\t{d}\n" for n, d in decisions))
    after = read("a.csv", corrections="r.txt", **keys)
    assert after.ids[after.test].tolist() == before.ids[before.test].tolist()
    assert after.n_train == 18 and after.decisions[0] == "keep"
    Path("r.txt").write_text(Path("r.txt").read_text(), "utf-16")
    with pytest.raises(InputError, match=r"not text in utf-8\. Save the list as CSV UTF-8"):
        read("a.csv", corrections="r.txt", **keys)
