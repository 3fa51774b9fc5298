"""Annotation tools' exports, words in any order, containers, and the columns that a task names."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from metaprobe import InputError
from tests.data.test_values_and_corrections import in_scratch_folder, read  # noqa: F401

RESPONSES = [
    (["no", "yes"], ["discarded", "submitted"]),
    (["no"], ["draft"]),
    (None, None),
    (["no", "no"], ["submitted", "submitted"]),
]


def argilla(responses, name="a.jsonl", column="kind.responses"):
    table = pd.DataFrame(responses, columns=["kind.responses", "kind.responses.status"])
    table = table.assign(text=[f"text {n}" for n in range(len(table))])
    table.to_csv(name) if name.endswith(".csv") else table.to_json(
        name, orient="records", lines=True
    )
    return read(name, columns={"label": column})


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv"])
@pytest.mark.parametrize("column", ["kind.responses", "kind.responses.0"])
def test_only_submitted_responses_are_labels(name, column):
    found = argilla(RESPONSES, name, column)
    assert list(zip(found.texts, found.labels, strict=True)) == [
        ("text 0", "yes"),
        ("text 3", "no"),
    ]
    assert "left out 2 row(s) that have no submitted response" in found.notes[0].detail


def test_annotators_who_disagree_are_refused_until_one_is_chosen():
    responses = [*RESPONSES, (["yes", "no"], ["submitted", "submitted"])]
    with pytest.raises(InputError, match=r"line 5: the annotators disagree.*kind\.responses\.0"):
        argilla(responses)
    assert argilla(responses, column="kind.responses.0").labels.tolist() == ["yes", "no", "yes"]


def test_a_nested_field_may_follow_a_name_with_a_dot():
    rows = [
        {"text": t, "a.b": [{"value": t, "status": s}]}
        for t, s in zip("xyz", ["submitted", "discarded", "submitted"], strict=True)
    ]
    found = read("a.json", json.dumps(rows), columns={"label": "a.b.0.value"})
    assert found.labels.tolist() == ["x", "z"]


@pytest.mark.parametrize(("ending", "counted"), [("\n", 1), ("\r\n", 1), ("\r\n", 2)])
def test_brats_files_singly_and_as_a_folder(ending, counted):
    Path("notes/more").mkdir(parents=True)
    for name in ("notes/a", "notes/more/b"):
        Path(f"{name}.txt").write_bytes(f"A red pot.{ending}In York.{ending}".encode())
        Path(f"{name}.ann").write_text(
            f"T1\tThing 2 5;6 9\tred pot\nT2\tPlace {13 + counted} {17 + counted}\tYork\n"
            "R1\tIn Arg1:T1 Arg2:T2\t\nR2\tHas Arg1:T2 Arg2:T1\n#1\tAnnotatorNotes T1\tsure\n"
        )
    assert read("notes/a.ann").target_texts.tolist() == ["red pot", "York"]
    assert read("notes/a.ann").texts.tolist() == ["A red pot.", "In York."]
    assert read("notes").labels.tolist() == ["Thing", "Place"] * 2
    assert read("notes/a.ann", unit="span_pair").target_texts[1] == "York | red pot"
    Path("notes/a.txt").write_text("A blue pot. In York.")
    with pytest.raises(InputError, match=r"a.ann, line 1: the span is 'red pot', but"):
        read("notes")


WORDS = [("a", 1, 1), ("a", 2, 1), ("cat", 1, 2), ("dog", 2, 2), ("ran", 2, 3), ("sat", 1, 3)]


def words(rows, **columns):
    lines = "".join(f"{word}\t{story}\t{place}\t{len(word)}\n" for word, story, place in rows)
    return read(
        "a.tsv",
        f"text\tstory\tplace\tlabel\n{lines}",
        unit="token",
        columns={"sentence": "story", **columns},
    )


def test_words_find_their_sentence_by_their_index():
    found = words([*WORDS, WORDS[2]], index="place")
    assert found.texts.tolist() == ["a cat sat"] * 4 + ["a dog ran"] * 3
    assert found.target_texts.tolist() == ["a", "cat", "cat", "sat", "a", "dog", "ran"]
    for rows, columns, message in (
        (WORDS, {}, "`columns.index`"),
        (WORDS[:2] + WORDS[3:], {"index": "place"}, "no word at place 2"),
        ([*WORDS, ("rat", 1, 2)], {"index": "place"}, "different words for place 2"),
        (WORDS, {"index": "plaice"}, "no column 'plaice'"),
    ):
        with pytest.raises(InputError, match=message):
            words(rows, **columns)


@pytest.mark.parametrize(
    ("name", "content", "keys", "message"),
    [
        (
            "a.jsonl",
            '{"text": ["a", "b"], "label": ["x", "y"]}',
            {"unit": "token", "columns": {"index": "at"}},
            "`columns.index`",
        ),
        (
            "a.jsonl",
            '{"text": "a b", "label": [[0, 1, "x"]]}',
            {"unit": "span", "columns": {"start": "from"}},
            "`columns.start`",
        ),
        ("a.conll", "a x\nb y\n", {"columns": {"sentence": "3"}}, "`columns.sentence`"),
        (
            "a.csv",
            "good,bad\na,b\n",
            {"contrast": {"g": "good", "b": "bad"}, "columns": {"label": "z"}},
            "`columns.label`",
        ),
        ("a.csv", "text,label\na,b\n", {"columns": {"vectors": "z"}}, "`columns.vectors`"),
        ("a.csv", "text,label\na,b\n", {"decimal": ","}, "`decimal` is for"),
        (
            "a.jsonl",
            '{"text": "a b", "label": ["x", "y"]}',
            {},
            "`target: multilabel`.*`unit: token`",
        ),
    ],
)
def test_a_key_that_would_not_be_used_or_a_guess_is_refused(name, content, keys, message):
    with pytest.raises(InputError, match=message):
        read(name, content, **keys)


def test_of_several_arrays_the_task_names_the_vectors_and_the_labels():
    arrays = {"hidden": np.ones((4, 2, 3)).cumsum(0), "logits": np.eye(4), "kind": [0, 1, 0, 1]}
    np.savez("a.npz", **arrays, y=[5, 5, 6, 6])
    with pytest.raises(InputError, match=r"`columns\.vectors`"):
        read("a.npz")
    found = read("a.npz", columns={"vectors": "hidden", "label": "kind"})
    assert found.vectors.shape == (4, 3) and found.labels.tolist() == ["0", "1", "0", "1"]


def test_zstd_may_begin_with_a_frame_to_skip():
    packed = pa.compress(b"text,label\na,x\nb,y\n", "zstd", asbytes=True)
    Path("a.csv.zst").write_bytes(b"\x50\x2a\x4d\x18\x02\x00\x00\x00hi" + packed)
    assert read("a.csv.zst").labels.tolist() == ["x", "y"]


def test_a_workbooks_escapes_are_undone_once():
    texts = {"FIRST": "photo_x005F_x1080_final", "SECOND": "a _xD83D__xDE00_"}
    pd.DataFrame({"text": list(texts), "label": ["x", "y"]}).to_excel("b.xlsx", index=False)
    with zipfile.ZipFile("b.xlsx") as written, zipfile.ZipFile("a.xlsx", "w") as escaped:
        for name in written.namelist():
            content = written.read(name).decode()
            for mark, text in texts.items():
                content = content.replace(mark, text)
            escaped.writestr(name, content)
    assert read("a.xlsx").texts.tolist() == ["photo_x1080_final", "a \N{GRINNING FACE}"]
