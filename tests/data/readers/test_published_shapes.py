"""Files as libraries, annotation tools and R write them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from metaprobe import InputError
from metaprobe.data.readers import containers
from metaprobe.data.spec import TaskSpec
from metaprobe.data.tasks import read_task
from metaprobe.foundation.schema import parse

ROWS = [
    ("Tea is hot.", "yes"),
    ("Ice is hot.", "no"),
    ("Salt is salty.", "yes"),
    ("Up is down.", "no"),
]
FRAME = pd.DataFrame(ROWS, columns=["text", "label"])


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(train, **keys):
    spec = parse(TaskSpec, {"train": train, "test_fraction": 0, **keys})
    return read_task("own", spec, corpora=None, seed=0)


def saved(name, content):
    if not isinstance(content, str | bytes):
        content = "\n".join(map(json.dumps, content))
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def rows(dataset):
    return sorted(zip(dataset.texts, dataset.labels, strict=True))


def spans(dataset):
    return list(zip(dataset.target_texts, dataset.labels, strict=True))


def zstd(content):
    return pa.compress(content.encode(), "zstd", asbytes=True)


def workbook():
    with pd.ExcelWriter("a.xlsx") as book:
        pd.DataFrame({"about": ["Made for a test"]}).to_excel(book, sheet_name="notes")
        FRAME.to_excel(book, sheet_name="data", startrow=2)
    return "a.xlsx", {}


def folder():
    import datasets

    datasets.Dataset.from_pandas(FRAME).class_encode_column("label").save_to_disk("saved")
    return "saved", {}


def file_for_each_label():
    no = [{"text": text} for text, label in ROWS if label == "no"]
    yes = "\n".join(text for text, label in ROWS if label == "yes")
    return {"yes": saved("yes.txt", yes), "no": saved("no.jsonl", no)}, {}


def nested():
    records = [{"data": {"text": text}, "votes": [{"choice": label}]} for text, label in ROWS]
    return saved("a.jsonl", records), {"columns": {"text": "data.text", "label": "votes.0.choice"}}


def prodigy():
    records = [{"text": text, "label": label, "answer": "accept"} for text, label in ROWS]
    return saved("a.jsonl", [*records, {"text": "Left", "label": "no", "answer": "reject"}]), {}


def r_with_row_names():
    lines = [f'"{n}"\t"{text}"\t"{label}"' for n, (text, label) in enumerate(ROWS, 1)]
    return saved("a.tsv", "\n".join(['"text"\t"label"', *lines])), {}


SHAPES = {
    "zstd": lambda: (saved("a.csv.zst", zstd(FRAME.to_csv())), {}),
    "workbook": workbook,
    "save_to_disk": folder,
    "a file for each label": file_for_each_label,
    "nested fields": nested,
    "Prodigy": prodigy,
    "R's row names": r_with_row_names,
    "a label in a list": lambda: (
        saved("a.jsonl", [{"text": t, "label": [k]} for t, k in ROWS]),
        {},
    ),
    "fastText": lambda: (saved("a.txt", "\n".join(f"__label__{k} {t}" for t, k in ROWS)), {}),
    "a line break in the header": lambda: (
        saved("a.csv", FRAME.assign(**{"rater's\nnote": ""}).to_csv(index=False)),
        {},
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_gives_the_same_examples(shape):
    train, keys = SHAPES[shape]()
    assert rows(read(train, **keys)) == sorted(ROWS)


def test_zstd_and_workbooks_have_the_limit_on_expansion(monkeypatch):
    monkeypatch.setattr(containers, "ALWAYS_ALLOWED", 1000)
    large = pd.DataFrame({"text": ["a" * 30_000] * 200, "label": "x"})
    large.to_excel("a.xlsx")
    for name in (saved("a.csv.zst", zstd(large.to_csv())), "a.xlsx"):
        with pytest.raises(InputError, match="expands to over"):
            read(name)


def test_a_workbook_with_two_tables_needs_a_sheet():
    with pd.ExcelWriter("a.xlsx") as book:
        FRAME.to_excel(book, sheet_name="one")
        FRAME[:2].to_excel(book, sheet_name="two")
    with pytest.raises(InputError, match="`sheet`"):
        read("a.xlsx")
    assert len(read("a.xlsx", sheet="two")) == 2


def test_a_true_or_false_column_of_splits():
    FRAME.assign(is_test=[False, False, False, True]).to_csv("a.csv")
    with pytest.raises(InputError, match="`splits"):
        read("a.csv", columns={"split": "is_test"})
    found = read("a.csv", columns={"split": "is_test"}, splits={"train": False, "test": True})
    assert list(found.splits) == ["train", "train", "train", "test"]


def test_a_quoted_cell_stays_as_written_and_spans_count_as_in_pandas():
    name = saved("a.csv", 'text,label,start,end\r\n" A\r\nbank",x,4,8\r\n"b ",y,0,1\r\n')
    found = read(name, unit="span", offsets="characters")
    assert list(found.texts) == list(pd.read_csv(name).text) == [" A\r\nbank", "b "]
    assert spans(found) == [("bank", "x"), ("b", "y")]


def test_the_escaped_quotes_of_r():
    name = saved("a.tsv", '"text"\t"label"\n"Say \\"hi\\" now"\t"x"\n"Go"\t"y"\n')
    expected = pd.read_csv(name, sep="\t", escapechar="\\")
    assert rows(read(name)) == sorted(zip(expected.text, expected.label, strict=True))


def test_a_bare_na_is_missing_and_a_quoted_one_is_a_label():
    name = saved("a.csv", 'text,label\na,"NA"\nb,"EU"\nc,NA\n')
    with pytest.raises(InputError, match=r"line 4.*`ignore_labels: \[null\]`"):
        read(name)
    assert rows(read(name, ignore_labels=[None])) == [("a", "NA"), ("b", "EU")]


def test_a_whole_number_is_one_label_however_it_is_written():
    assert read(saved("a.csv", "text,label\na,1\nb,1.0\nc,0.0\n")).codes.tolist() == [1, 1, 0]


@pytest.mark.parametrize(
    ("labels", "target"),
    [(np.arange(12) / 7, "continuous"), (["a", "b", "a,b"] * 4, "multilabel")],
)
def test_labels_that_are_not_classes_name_their_target(labels, target):
    pd.DataFrame({"text": list("abcdefghijkl"), "label": labels}).to_csv("a.csv")
    with pytest.raises(InputError, match=f"`target: {target}`"):
        read("a.csv")
    assert len(read("a.csv", target="classes").classes) == len(set(labels))


TEXT, MENTIONS = "Ada left Bath .", [("Ada", "PER"), ("Bath", "LOC")]


def test_lists_of_spans_from_annotation_tools():
    doccano = saved("a.jsonl", [{"text": TEXT, "label": [[0, 3, "PER"], [9, 13, "LOC"]]}])
    cell = [{"start": 0, "end": 3, "labels": ["PER"]}, {"start": 9, "end": 13, "labels": ["LOC"]}]
    pd.DataFrame({"text": [TEXT], "label": [json.dumps(cell)]}).to_csv("a.csv")
    assert spans(read(doccano)) == spans(read("a.csv")) == MENTIONS


def test_offsets_after_an_emoji():
    keys = {"unit": "span", "offsets": "characters"}
    for shift in (2, 3):  # as Python counts, and as JavaScript does
        records = [
            {"text": f"🐟 {TEXT}", "start": start + shift, "end": end + shift, "label": label}
            for start, end, label in [(0, 3, "PER"), (9, 13, "LOC")]
        ]
        assert spans(read(saved("a.jsonl", records), **keys)) == MENTIONS
    records = [{"text": "🐟🐟 a b c d", "start": 5, "end": 6, "label": k} for k in "xy"]
    with pytest.raises(InputError, match="`offsets: utf16`"):
        read(saved("a.jsonl", records), **keys)
    assert spans(read("a.jsonl", unit="span", offsets="utf16"))[0] == ("a", "x")


def test_a_word_in_each_row():
    name = saved("a.csv", "Sentence #,text,label\nS 1,Ada,PER\n,left,O\nS 2,Go,O\n,home,O\n")
    assert list(read(name, unit="token").texts) == ["Ada left"] * 2 + ["Go home"] * 2
    with pytest.raises(InputError, match="one word in each row"):
        read(name)


def test_token_columns_with_numbers_an_annotator_and_comments():
    name = saved("a.conll", "# checked twice\n1\tAda\tB-PER\tr1\n2\t#\tO\tr1\n\n1\tGo\tO\tr2\n")
    with pytest.raises(InputError, match="`columns"):
        read(name)
    found = read(name, columns={"text": 2, "label": 3})
    assert spans(found) == [("Ada", "B-PER"), ("#", "O"), ("Go", "O")]


def test_conllu_plus_names_its_columns():
    content = "# global.columns = ID FORM UPOS LEMMA\n1\tCats\tNOUN\tcat\n2\tran\tVERB\trun\n"
    assert spans(read(saved("a.conllup", content))) == [("Cats", "NOUN"), ("ran", "VERB")]


def test_shuffled_row_numbers_are_not_a_dimension(random):
    frame = pd.DataFrame(random.normal(size=(6, 2)), index=[4, 0, 9, 2, 7, 1])
    frame.to_csv("x.csv", header=False)
    keys = {"train_labels": saved("y.txt", "a\nb\n" * 3)}
    with pytest.raises(InputError, match="`numbering: rows`"):
        read("x.csv", **keys)
    np.testing.assert_allclose(read("x.csv", numbering="rows", **keys).vectors, frame, atol=1e-6)


def test_an_hdf5_file_that_is_open_already(random):
    import h5py

    X = random.normal(size=(4, 3)).astype(np.float32)
    with h5py.File("a.h5", "w") as file:
        file.update(X=X, y=[0, 1, 0, 1])
    with h5py.File("a.h5"):
        assert np.array_equal(read("a.h5").vectors, X)


def test_a_conversation_is_the_same_in_every_layout():
    chats = [[{"role": "user", "content": text}] for text, _ in ROWS]
    share_gpt = [[{"from": "human", "value": text}] for text, _ in ROWS]
    for column, cells in (("messages", chats), ("conversations", share_gpt)):
        frame = pd.DataFrame({column: cells, "label": FRAME.label})
        frame.to_csv("a.csv")
        frame.to_parquet("a.parquet")
        for name in ("a.csv", "a.parquet", saved("a.jsonl", frame.to_dict("records"))):
            assert list(map(json.loads, read(name).messages)) == chats
