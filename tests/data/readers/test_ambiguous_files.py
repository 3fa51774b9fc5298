"""Files that a reader could take for something else: it reads them rightly, warns, or refuses."""

import codecs
import json
import re

import numpy as np
import pandas as pd
import pytest

from metaprobe import InputError
from metaprobe.cli import snakemake_arguments
from metaprobe.data.spec import TaskSpec
from metaprobe.data.tasks import read_task


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(name, content=None, **settings):
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        spec = TaskSpec(train=name, test_fraction=0, **settings)
        return read_task("mine", spec, corpora=tmp_path, seed=0)

    return read


def texts(dataset):
    return list(dict.fromkeys(dataset.texts))


def test_blank_and_null_labels_are_refused_or_left_out(read):
    files = {"a.csv": "text,label\na,x\nb, \nc,y\n", "a.jsonl": json_lines("ax", ("b", None), "cy")}
    for name, content in files.items():
        with pytest.raises(InputError, match=r"line \d: the label is empty.*ignore_labels: \[null"):
            read(name, content)
        dataset = read(name, ignore_labels=[None])
        assert texts(dataset) == ["a", "c"] and "left out 1 " in dataset.notes[0].detail


def json_lines(*rows):
    return "\n".join(json.dumps({"text": text, "label": label}) for text, label in rows)


def conllu(*words):
    """Each word is its form, lemma, tag and last column."""
    return "".join(
        f"{number}\t{form}\t{lemma}\t{tag}\t_\t_\t_\t_\t_\t{misc}\n"
        for number, (form, lemma, tag, misc) in enumerate(map(str.split, words), 1)
    )


@pytest.mark.parametrize(
    ("header", "index", "message"),
    [(True, False, "line 1 looks like a header"), (False, True, "first column looks like row")],
)
def test_pandas_numbering_is_not_taken_for_data(read, random, header, index, message):
    pd.DataFrame(random.normal(size=(6, 4))).to_csv("x.csv", header=header, index=index)
    pd.Series([0, 1] * 3).to_csv("y.csv", header=header, index=False)
    with pytest.raises(InputError, match=rf"x\.csv.*{message}.*header=False, index=False"):
        read("x.csv", train_labels="y.csv")


def test_row_numbers_are_not_taken_for_part_of_a_label(read, random):
    np.save("x.npy", random.normal(size=(6, 4)))
    pd.Series(list("ababab")).to_csv("y.csv", header=False)
    with pytest.raises(InputError, match=r"y\.csv, line 2: '1,b' looks like a row number"):
        read("x.npy", train_labels="y.csv")


def test_json_text_stays_as_written_and_a_table_can(read):
    written = ["The capital is ", "  indented\n"]
    assert texts(read("a.jsonl", json_lines(*zip(written, "xy", strict=True)))) == written
    table = 'text,label\nThe capital is ,x\n"  indented\n",y\n'
    assert texts(read("a.csv", table)) == ["The capital is", "  indented\n"]
    assert texts(read("a.csv", table, strip=True)) == ["The capital is", "indented"]
    assert texts(read("a.csv", table, strip=False)) == written


def test_conllu_text_is_spaced_as_the_treebank_says(read):
    words = [
        "猫 猫 NOUN SpaceAfter=No",
        "睡 睡 VERB Gloss=x|SpaceAfter=No",
        "了 了 AUX _",
        "ok ok X _",
    ]
    dataset = read("a.conllu", conllu(*words))
    assert texts(dataset) == ["猫睡了 ok"]
    assert [
        text[slice(*span)]
        for text, (span,) in zip(dataset.texts, dataset.target_spans, strict=True)
    ] == ["猫", "睡", "了", "ok"]


def test_conllu_text_can_be_the_lemmas(read):
    content = conllu("Foxes fox NOUN _", "ran run VERB _")
    assert texts(read("a.conllu", content, columns={"text": "lemma"})) == ["fox run"]
    with pytest.raises(InputError, match=r"columns\.text: .*nearest is 'lemma'"):
        read("a.conllu", content, columns={"text": "lemmas"})


def test_conllu_underscore_is_no_label(read, caplog):
    dataset = read("a.conllu", conllu("Foxes fox NOUN _", "um um _ _", "ran run VERB _"))
    assert dataset.classes == ["NOUN", "VERB"] and texts(dataset) == ["Foxes um ran"]
    assert "a.conllu, line 2: the label is `_`" in caplog.text


def test_minus_one_is_questioned_and_can_be_left_out(read):
    content = json_lines(("a", 0), ("b", 1), ("c", -1), ("d", -1))
    with pytest.raises(InputError, match=r"line 3: .* 2 example.*`ignore_labels: \[-1\]`"):
        read("a.jsonl", content)
    kept = read("a.jsonl", content, ignore_labels=[])
    assert kept.classes == ["-1", "0", "1"] and not kept.notes
    assert read("a.jsonl", json_lines(("a", -1), ("b", 1))).classes == ["-1", "1"]
    dataset = read("a.jsonl", content, ignore_labels=[-1])
    assert texts(dataset) == ["a", "b"]
    assert [note.detail for note in dataset.notes] == ["left out 2 example(s) labelled '-1'"]
    assert not read("a.jsonl", json_lines(("a", 1), ("b", -1))).notes


def test_a_nan_label_is_refused_or_left_out_with_its_vector(read):
    np.savez("a.npz", X=np.eye(4), y=[0, np.nan, 1, 1])
    with pytest.raises(InputError, match=r"a\.npz, row 2: the label is NaN"):
        read("a.npz")
    np.testing.assert_array_equal(
        read("a.npz", ignore_labels=["nan"]).vectors, np.eye(4)[[0, 2, 3]]
    )


def test_a_key_that_does_nothing_is_noted(read):
    (note,) = read("a.csv", "text,label\na,x\nb,y\n", empty_nodes=True).notes
    assert "`empty_nodes` has no effect" in note.detail


@pytest.mark.parametrize(
    ("mark", "written", "stated"),
    [
        (codecs.BOM_UTF16_BE, "utf-16-be", "utf-16"),
        (codecs.BOM_UTF16_LE, "utf-16-le", "utf-16"),
        (codecs.BOM_UTF32_BE, "utf-32-be", "utf-32"),
        (codecs.BOM_UTF8, "utf-8", "utf-8"),
        (b"", "utf-16-be", "utf-16-be"),
        (b"", "koi8-r", "koi8-r"),
    ],
)
def test_a_stated_encoding_means_what_it_means_in_python(read, mark, written, stated):
    content = mark + "text,label\nкот,x\nпёс,y\n".encode(written)
    assert texts(read("a.csv", content, encoding=stated)) == ["кот", "пёс"]


@pytest.mark.parametrize(
    ("content", "line"),
    [
        ("text,label\r\na,x\r\nкот,y\r\n".encode("cp1251"), 3),
        ("text,label\rcrème,x\rb,y".encode() + b"\x92s\r", 3),
        ("text,label\na,x\n".encode("utf-16"), 1),
        ("text,label\na,x\n".encode("utf-16-le"), 1),
    ],
)
def test_no_encoding_is_guessed(read, content, line):
    with pytest.raises(InputError, match=rf"a\.csv, line {line} is not text in utf-8.*`encoding`"):
        read("a.csv", content)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", json_lines(("a", 0), ("cut \ud83d", 1)), ", line 2: .*surrogate.*Remove"),
        ("a.jsonl", json_lines(("a", 0), ("b", "\ud83d")), ", line 2: .*of the label.*surrogate"),
        ("a.jsonl", '{"text": ' + "[" * 100_000, ", line 1: .*nested too deeply.*flat"),
        ("a.json", "[" * 100_000, ".*nested too deeply.*flat"),
    ],
    ids=["text", "label", "lines", "records"],
)
def test_broken_json_names_the_place_and_the_remedy(read, name, content, message):
    with pytest.raises(InputError, match=re.escape(name) + message):
        read(name, content, **({"unit": "span"} if name == "a.json" else {}))


def test_byte_labels_are_decoded(read):
    np.savez("a.npz", X=np.eye(2), y=["né".encode(), b"no"])
    assert read("a.npz").classes == ["no", "né"]
    np.savez("a.npz", X=np.eye(2), y=[b"no", "né".encode("cp1252")])
    with pytest.raises(InputError, match=r"a\.npz, row 2: .*`encoding`"):
        read("a.npz")


@pytest.mark.parametrize("arguments", [[], ["--configfile", "config.yaml"]])
def test_a_repeated_yaml_key_is_refused_but_a_merged_one_is_not(tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(tmp_path)
    config = tmp_path / "config.yaml"
    config.write_text("tasks:\n  a: &a {train: x.csv}\n  b: {<<: *a, train: y.csv}\n")
    assert snakemake_arguments(arguments)
    config.write_text("settings:\n  - layers: 1\n    tasks: a\n    layers: 2\n")
    with pytest.raises(InputError, match=r"config\.yaml, line 4: the key 'layers' is on line 2"):
        snakemake_arguments(arguments)
