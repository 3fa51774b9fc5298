"""Numbers and sets of labels, as people and libraries write them, in a study and a notebook."""

import json
from itertools import product

import datasets
import numpy as np
import pandas as pd
import pytest

from metaprobe import DirectProbe, InputError, LinearProbe, suspect_labels
from metaprobe.data.value_arguments import read_values
from tests.data.test_values_and_corrections import in_scratch_folder, read  # noqa: F401


def column(cells, **keys):
    rows = "".join(f"text {n}\t{cell}\n" for n, cell in enumerate(cells))
    return read("a.tsv", f"text\tlabel\n{rows}", **keys)


def label_sets(dataset):
    return list(map(json.loads, dataset.labels))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.200", "0.125"], [1.2, 0.125]),
        (["1.234", "2.5"], [1.234, 2.5]),
        (["1,234", "2,5"], [1.234, 2.5]),
        (["1.200", "12.500,5"], [1200, 12500.5]),
        (["1,200", "1,234,567"], [1200, 1234567]),
        (["1 200,5", "3"], [1200.5, 3]),
        (["1e-3", "-.5"], [0.001, -0.5]),
    ],
)
def test_one_cell_can_settle_a_columns_notation(cells, expected):
    assert column(cells, target="continuous").values[:, 0].tolist() == expected
    assert read_values(pd.Series(cells), "continuous").matrix[:, 0].tolist() == expected


@pytest.mark.parametrize(
    ("cells", "decimal", "expected"),
    [
        (["950", "1.200", "12.500"], ",", [950, 1200, 12500]),
        (["950", "1.200", "12.500"], ".", [950, 1.2, 12.5]),
        (["1,200", "12,50", "3,400"], ",", [1.2, 12.5, 3.4]),
        (["1,200", "12.5"], ".", [1200, 12.5]),
    ],
)
def test_two_readings_are_refused_until_the_key_settles_them(cells, decimal, expected):
    with pytest.raises(
        InputError, match=r"line \d: .* may be 1.2 or 1200. Set the task's `decimal`"
    ):
        column(cells, target="continuous")
    with pytest.raises(InputError, match=r"y\[\d\]: .* may be 1.2 or 1200"):
        read_values(cells, "continuous")
    assert column(cells, target="continuous", decimal=decimal).values[:, 0].tolist() == expected


def test_another_column_has_no_say():
    keys = {"target": "continuous", "columns": {"label": ["x", "y"]}}
    assert read("a.csv", "text;x;y\na;1,5;2.5\nb;2;3\n", **keys).values[0].tolist() == [1.5, 2.5]
    with pytest.raises(InputError, match="`decimal`"):
        read("a.csv", "text;x;y\na;1,5;1,200\nb;2;3\n", **keys)
    with pytest.raises(InputError, match="the same decimal mark"):
        column(["1,5", "2.5"], target="continuous")


@pytest.mark.parametrize(
    "cells",
    [
        ["[0 2]", "[1]", "[]"],
        ["(0, 2)", "(1,)", "()"],
        ["{0, 2}", "{1}", "set()"],
        ["['0' '2']", "['1']", ""],
        ["[np.int64(0), np.int64(2)]", "[np.int64(1)]", "[]"],
        ["0|2", "1", ""],
        ["0; 2", "1", ""],
        ["[1, 0, 1]", "[0, 1, 0]", "[0, 0, 0]"],
        ["[1. 0. 1.]", "[0. 1. 0.]", "[0. 0. 0.]"],
        ["[ True False  True]", "[False  True False]", "[False False False]"],
    ],
)
def test_every_way_to_write_several_labels(cells):
    assert label_sets(column(cells, target="multilabel")) == [["0", "2"], ["1"], []]
    assert read_values(cells, "multilabel").matrix.tolist() == [[1, 0, 1], [0, 1, 0], [0, 0, 0]]


@pytest.mark.parametrize(
    ("cells", "keys", "expected"),
    [
        (["a,b|c", "c"], {"separator": "|"}, [["a,b", "c"], ["c"]]),
        (["a b", "a", "b"], {"separator": " "}, [["a", "b"], ["a"], ["b"]]),
        (["[a b]", "[a]", "[b]"], {"separator": ","}, [["a b"], ["a"], ["b"]]),
        (["a", "NA", "b"], {"ignore_labels": ["NA"]}, [["a"], ["b"]]),
        (["a,NA", "b"], {"ignore_labels": []}, [["NA", "a"], ["b"]]),
        (["[0, -100]", "[1, 2]"], {"ignore_labels": [-100]}, [["0"], ["1", "2"]]),
    ],
)
def test_doubtful_labels_are_refused_until_the_key_settles_them(cells, keys, expected):
    with pytest.raises(InputError, match=f"line .*`{next(iter(keys))}"):
        column(cells, target="multilabel")
    assert label_sets(column(cells, target="multilabel", **keys)) == expected


WRITERS = {
    "pandas.csv": lambda table, path: table.to_csv(path, index=False),
    "german.csv": lambda table, path: table.to_csv(path, index=False, sep=";", decimal=","),
    "pandas.jsonl": lambda table, path: table.to_json(path, orient="records", lines=True),
    "pandas.json": lambda table, path: table.to_json(path, orient="records"),
    "pandas.parquet": pd.DataFrame.to_parquet,
    "pandas.feather": pd.DataFrame.to_feather,
    "openpyxl.xlsx": lambda table, path: table.to_excel(path, index=False, engine="openpyxl"),
    "hub.csv": lambda table, path: datasets.Dataset.from_pandas(table).to_csv(path),
    "hub.json": lambda table, path: datasets.Dataset.from_pandas(table).to_json(path),
    "hub.parquet": lambda table, path: datasets.Dataset.from_pandas(table).to_parquet(path),
    "hub": lambda table, path: datasets.Dataset.from_pandas(table).save_to_disk(path),
}


def targets(random):
    """Each kind's cells, its task's target, and the matrix that they stand for."""
    numbers = random.uniform(1, 500, (12, 2)).round(random.integers(1, 5))
    marks = np.r_[np.eye(3, dtype=int), random.integers(2, size=(9, 3))]
    words = np.array(["anger", "great joy", "it's sad"])
    yield numbers[:, 0], "continuous", numbers[:, :1]
    yield numbers.tolist(), "continuous", numbers
    yield marks.tolist(), "multilabel", marks
    yield (marks > 0).tolist(), "multilabel", marks
    yield [np.flatnonzero(row).tolist() for row in marks], "multilabel", marks
    yield [words[row > 0].tolist() for row in marks], "multilabel", marks
    yield ["|".join(words[row > 0]) for row in marks], "multilabel", marks
    yield words[codes := marks.argmax(axis=1)], "classes", np.eye(3)[codes]


@pytest.mark.parametrize(("name", "seed"), product(WRITERS, range(3)))
def test_what_a_library_writes_is_read_back(name, seed):
    for cells, target, expected in targets(np.random.default_rng(seed)):
        WRITERS[name](
            pd.DataFrame({"text": [f"text {n}" for n in range(12)], "label": cells}), name
        )
        try:
            found = read(name, target=target)
        except InputError as error:
            assert "`decimal`" in str(error) and name.endswith(".csv")
            found = read(name, target=target, decimal="," if name == "german.csv" else ".")
        np.testing.assert_allclose(
            found.target_columns if target == "classes" else found.values, expected
        )


def test_placeholders_mean_the_same_to_the_estimators_and_the_audit(random):
    y = np.arange(60) % 3 - 1
    X = random.normal(size=(60, 4)) + 9 * y[:, None]
    for estimator in (DirectProbe(), LinearProbe()):
        with pytest.raises(InputError, match="the label -1, which usually marks"):
            estimator.fit(X, y)
        assert estimator.fit(X, y.astype(str)).score(X, y.astype(str)) == 1
        assert estimator.fit(X[y != 0], y[y != 0]).classes_.tolist() == [-1, 1]
    with pytest.raises(InputError, match=r"ignore_labels=\[-1\]"):
        suspect_labels(X, y)
    found = suspect_labels(X, y, ignore_labels=[-1])
    assert found.score[y < 0].isna().all() and found.label.tolist() == y.tolist()
    np.testing.assert_allclose(found.score[y >= 0], suspect_labels(X[y >= 0], y[y >= 0]).score)
