"""The shapes in which people have their data: formats, splits, groups and further test sets."""

import numpy as np
import pandas as pd
import pytest

from metaprobe import DirectProbe, InputError, embed, separability, suspect_labels
from metaprobe.data import spec as spec_module
from metaprobe.data.grouping import group_examples
from metaprobe.data.readers.files import read_file
from metaprobe.data.spec import TaskSpec
from metaprobe.data.tasks import read_task
from metaprobe.foundation.schema import parse

ROWS = pd.DataFrame(
    {
        "part": ["TR", "train", "tr", "Train", "dev", "te"],
        "label": [0, 1, 0, 1, 0, 1],
        "text": ["Rain, then sun.", '"Halt" he says', "Geese; ducks", "One", "Two b", "Three"],
    }
)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(train, **keys):
    spec = parse(TaskSpec, {"train": train, "test_fraction": 0, **keys})
    return read_task("own", spec, corpora=None, seed=0)


def jsonl(name, *records):
    pd.Series(records).to_json(name, orient="records", lines=True)
    return name


def notes(dataset, kind):
    return [note.detail for note in dataset.notes if note.kind == kind]


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.parquet", lambda name: ROWS.to_parquet(name)),
        (
            "a.parquet",
            lambda name: ROWS.astype({"label": "category"}).iloc[::1].to_parquet(name, index=True),
        ),
        ("a.json", lambda name: ROWS.to_json(name, orient="records", indent=1)),
        ("a.json.gz", lambda name: ROWS.to_json(name, orient="records")),
        ("a.json", lambda name: ROWS.to_json(name, orient="records", lines=True)),
    ],
)
def test_parquet_and_json_give_the_same_examples(name, save):
    save(name)
    dataset = read(name)
    assert list(dataset.texts) == list(ROWS.text) and list(dataset.labels) == list("010101")


@pytest.mark.parametrize("orient", ["columns", "index", "split", "values"])
def test_other_json_layouts_name_the_remedy(orient):
    ROWS.to_json("a.json", orient=orient)
    with pytest.raises(InputError, match='orient="records"'):
        read("a.json")


def test_a_hugging_face_export_gives_its_labels_names():
    import datasets

    names = datasets.ClassLabel(names=["noun", "verb"])
    rows = {"text": [["Geese", "fly", "."], ["Run"]], "tags": [[0, 1, -1], [1]], "label": [0, 1]}
    hub = datasets.Dataset.from_dict(rows).cast_column("label", names)
    hub.cast_column("tags", datasets.List(names)).to_parquet("a.parquet")
    assert list(read("a.parquet").labels) == ["noun", "verb"]
    with pytest.raises(InputError, match="`ignore_labels"):
        read("a.parquet", columns={"label": "tags"})
    tags = read("a.parquet", columns={"label": "tags"}, ignore_labels=[-1])
    assert list(tags.labels) == ["noun", "verb", "verb"]


def test_a_missing_label_in_parquet_is_named_or_left_out():
    ROWS.assign(label=[0, 1, None, 1, 0, 1]).to_parquet("a.parquet")
    with pytest.raises(InputError, match=r"a.parquet, row 3: the label is empty"):
        read("a.parquet")
    assert len(read("a.parquet", ignore_labels=[None])) == 5


@pytest.mark.parametrize("delimiter", "\t,;")
def test_a_table_with_no_header(delimiter):
    ROWS.to_csv("a.tsv", sep=delimiter, header=False, index=False)
    columns = {"text": 3, "label": 2}
    assert list(read("a.tsv", header=False, columns=columns).texts) == list(ROWS.text)
    for keys in ({}, {"columns": columns}):
        with pytest.raises(InputError, match="`header: false`"):
            read("a.tsv", **keys)
    with pytest.raises(InputError, match=r"3 column\(s\), so there is no column 'text'"):
        read("a.tsv", header=False)
    ROWS.to_csv("a.tsv", sep=delimiter, index=False)
    with pytest.raises(InputError, match=r"line 1 may be a header.*`target: classes`"):
        read("a.tsv", header=False, columns=columns)
    assert len(read("a.tsv", header=False, columns=columns, target="classes")) == len(ROWS) + 1


def test_official_splits():
    ROWS.to_csv("a.csv")
    dataset = read("a.csv", columns={"split": "part"}, test_fraction=0.5)
    assert list(dataset.splits) == ["train"] * 4 + ["test", "validation"]
    assert list(dataset.texts[dataset.tested]) == ["Three"]
    with pytest.raises(InputError, match=r"line 7 is marked as a test example.*under `tests`"):
        read("a.csv", columns={"split": "part"}, test="a.csv")
    ROWS.rename(columns={"part": "split"}).replace("dev", "holdout").to_csv("a.csv")
    with pytest.raises(InputError, match=r"line 6: 'split' is 'holdout', .*\{split: false\}"):
        read("a.csv")
    assert set(read("a.csv", columns={"split": False}, test_fraction=0).splits) == {"train"}


def test_a_files_own_column_of_splits_is_followed():
    ROWS.rename(columns={"part": "split"}).to_csv("a.csv")
    assert list(read("a.csv").splits) == ["train"] * 4 + ["test", "validation"]
    ROWS.assign(split=list("abcdef")).to_csv("a.csv")  # it is about something else
    assert set(read("a.csv", test_fraction=0).splits) == {"train"}
    np.savez("a.npz", X=np.eye(6), y=list("ababab"), split=["train"] * 4 + ["test"] * 2)
    assert list(read("a.npz").splits) == ["train"] * 4 + ["test"] * 2


def test_groups_are_kept_when_only_the_training_file_has_them():
    rows = pd.DataFrame({"text": [f"t{n}" for n in range(40)], "label": list("ab") * 20})
    rows.assign(owner=np.arange(40) // 4).to_csv("a.csv")
    rows.assign(text=[f"t{n}" for n in range(38, 78)]).to_csv("b.csv")
    grouping = group_examples(read("a.csv", test="b.csv", columns={"group": "owner"}))
    assert grouping.groups[:42].tolist() == [*np.arange(40) // 4, 9, 9]
    assert grouping.seen_in(slice(40))[40:].tolist() == [True] * 2 + [False] * 38


@pytest.mark.parametrize("unit", [None, "token"])
def test_words_with_a_list_of_tags(unit):
    records = [{"w": ["Geese", "fly", "."], "t": [0, 1, -100]}, {"w": ["New York"], "t": [0]}]
    keys = {"columns": {"text": "w", "label": "t"}, "unit": unit, "ignore_labels": [-100]}
    pd.DataFrame(records).to_parquet("a.parquet")
    for name in (jsonl("a.jsonl", *records), "a.parquet"):
        dataset = read(name, **keys)
        assert dataset.unit == "token" and list(dataset.labels) == list("010")
        assert list(dataset.target_texts) == ["Geese", "fly", "New York"]
    with pytest.raises(InputError, match=r"line 2: 'w' has 2 word\(s\), and 't' is \['0'\]"):
        read(jsonl("b.jsonl", records[0], {"w": ["a", "b"], "t": [0]}), **keys)


def test_tags_in_a_csv_file_have_spaces_between_and_are_not_printed_lists():
    pd.DataFrame({"text": ["Geese fly"], "label": ["N V"]}).to_csv("a.csv")
    assert list(read("a.csv", unit="token").labels) == ["N", "V"]
    pd.DataFrame({"text": [["Geese", "fly"]], "label": [["N", "V"]]}).to_csv("a.csv")
    with pytest.raises(InputError, match="as a list in JSON or Parquet"):
        read("a.csv", unit="token")


def test_edge_probing_records():
    edge = {"span1": [1, 2], "span2": [2, 4], "label": "theme"}
    records = [
        {
            "text": "Geese eat wet grass",
            "targets": [edge, edge | {"span2": [0, 1], "label": ["agent"]}],
        },
        {"text": "Nothing here", "targets": []},
    ]
    dataset = read(jsonl("a.jsonl", *records))
    assert dataset.unit == "span_pair" and list(dataset.labels) == ["theme", "agent"]
    assert list(dataset.target_texts) == ["eat | wet grass", "eat | Geese"]
    for changes, message in (
        ({"label": ["a", "b"]}, "must be one label"),
        ({"span1": [1]}, "target 1 is"),
        ({"span2": None}, "unit span, and the task's is span_pair"),
    ):
        wrong = {"text": "a b c d", "targets": [edge | changes]}
        with pytest.raises(InputError, match=f"line 3: .*{message}"):
            read(jsonl("b.jsonl", *records, wrong))


def test_a_minimal_pair_is_never_split():
    name = jsonl("a.jsonl", *({"ok": f"it {n} is", "no": f"it {n} are"} for n in range(20)))
    dataset = read(name, contrast={True: "ok", False: "no"}, test_fraction=0.3)
    assert len(dataset) == 40 and dataset.classes == ["false", "true"]
    assert {t.split()[2] for t in dataset.texts[dataset.labels == "true"]} == {"is"}
    train, test = ({t.split()[1] for t in dataset.texts[s]} for s in (dataset.train, dataset.test))
    assert len(test) == 6 and not train & test


def test_further_test_sets_and_what_they_share_with_training():
    cities = pd.DataFrame({"s": [f"c{n // 2} {n}" for n in range(40)], "label": [0, 1] * 20})
    cities = cities.assign(city=cities.s.str.split().str[0])
    cities.to_csv("a.csv")
    cities.assign(s="not " + cities.s).to_parquet("b.parquet")
    cities[["s", "label"]].to_csv("c.csv")
    other = {"file": jsonl("d.jsonl", {"q": "new", "y": 1}), "columns": {"text": "q", "label": "y"}}
    keys = {"columns": {"text": "s", "group": "city"}, "test_fraction": 0.2}
    dataset = read("a.csv", tests={"negated": "b.parquet", "same": "c.csv", "other": other}, **keys)
    assert {name: len(rows) for name, rows in dataset.by_split.items()} == {
        "train": 32, "test": 8, "negated": 40, "same": 40, "other": 1
    }  # fmt: skip
    assert not set(dataset.groups[dataset.train]) & set(dataset.groups[dataset.test])
    assert list(dataset.texts[:40]) == list(read("a.csv", **keys).texts)
    groups, texts = notes(dataset, "leakage")
    assert groups.startswith("32 'negated' example(s) of 40 have a group that training has")
    assert texts.startswith("32 'same' example(s) of 40 are in training too")
    assert "c.csv has no column 'city'" in notes(dataset, "no groups")[0]
    cities.assign(label=cities.label == 1).to_csv("c.csv")
    with pytest.raises(InputError, match=r"None of the labels of c.csv, \['False', 'True'\]"):
        read("a.csv", tests={"same": "c.csv"}, **keys)


def test_a_template_names_columns_by_role_or_by_name():
    ROWS.rename(columns={"text": "s"}).to_csv("a.csv")
    for keys in (
        {"template": "{part}: {text}?", "columns": {"text": "s"}},
        {"template": "{part}: {s}?", "columns": {"text": "s"}},
        {"template": "{text_pair}: {s}?", "columns": {"text": "s", "text_pair": "part"}},
        {"template": "{part}: {s}?"},
    ):
        assert read("a.csv", **keys).passages[3].text == "Train: One?"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"template": "{text} is {label}"}, "would show the model the label"),
        ({"template": "{part}", "columns": {"text": "s"}}, "leaves out the text"),
        ({"template": "Review: {sentence}"}, "`template` names the column 'sentence'"),
        ({"tests": {"train": "a.csv"}}, "has a meaning already"),
        ({"contrast": {"good": "a"}}, "two labels or more"),
        ({"format": "conllu", "columns": {"group": "doc"}}, "needs a table"),
        ({"format": "vectors", "chat": True}, "ready vectors have no text"),
        ({"columns": {"group": "town"}}, "line 1: there is no column 'town'"),
    ],
)
def test_mistakes_are_named(keys, message):
    ROWS.to_csv("a.csv")
    with pytest.raises(InputError, match=message):
        read("a.csv", **keys)


@pytest.mark.parametrize(
    ("train", "unit", "name", "content"),
    [
        ("a.conllu", "token", "b.conllu", "1\tGeese" + "\t_" * 8 + "\n2\tfly" + "\t_" * 8),
        ("a.conll", "token", "b.conll", "Geese\nfly"),
        ("a.conll", "token", "b.jsonl", '{"text": ["Geese", "fly"]}'),
        ("a.parquet", "token", "b.tsv", "text\nGeese fly"),
        (
            "a.csv",
            "span",
            "b.json",
            '[{"text": "Geese fly", "targets": [{"span1": [0, 1]}, {"span1": [1, 2]}]}]',
        ),
    ],
)
def test_words_to_be_labelled_need_no_labels(train, unit, name, content, tmp_path):
    (tmp_path / name).write_text(content)
    spec = TaskSpec(train=train, unit=unit).for_test(
        spec_module.TestFile(file=name), unit, labelled=False
    )
    assert list(read_file(spec).target_texts) == ["Geese", "fly"]


def test_columns_of_a_data_frame_or_a_hugging_face_dataset_go_straight_in(tiny_model, random):
    import datasets

    texts = [f"text {n}" for n in range(60)]
    X, y = embed(texts, str(tiny_model)), random.permutation(60) % 2
    frame = pd.DataFrame({"text": texts, "y": y, "group": np.arange(60) // 2, "X": list(X)})
    frame = frame.assign(words=frame.text.str.split()).set_axis(range(60, 0, -1))
    expected = separability(X, y, np.arange(60) // 2).table.drop(columns="layer")
    hub = datasets.Dataset.from_pandas(frame)
    for table in (frame, hub, hub.with_format("numpy"), hub.with_format("torch")):
        for given in (table, table["text"], table["words"]):
            assert np.array_equal(embed(given, str(tiny_model)), X)
        found = separability(table["X"], table["y"], table["group"]).table.drop(columns="layer")
        pd.testing.assert_frame_equal(found, expected, atol=1e-4)
        assert len(suspect_labels(table["X"], table["y"], table["group"])) == 60
        assert DirectProbe().fit(table["X"], table["y"]).score(table["X"], table["y"]) > 0.9
