import csv
import gzip
import json

import numpy as np
import pytest
from safetensors.numpy import save_file

from metaprobe import InputError
from metaprobe.data.dataset import Dataset
from metaprobe.data.domain_spec import DomainSpec
from metaprobe.data.domains import read_domain
from metaprobe.data.readers.files import read_file
from metaprobe.data.spec import TaskSpec
from metaprobe.data.tasks import read_task
from metaprobe.foundation.artefacts import Stamp

CLEAN = 'text,label\n"Crème, brûlée","NA"\n"She said ""no""\nand left",None\nthird,01\nfourth,1.0\n'
ROWS = [
    ("Crème, brûlée", "NA"),
    ('She said "no"\nand left', "None"),
    ("third", "01"),
    ("fourth", "1.0"),
]


def labelled(dataset):
    return list(zip(dataset.texts, dataset.labels, strict=True))


def targets(dataset):
    """The texts of the first example's targets."""
    return [dataset.texts[0][start:end] for start, end in dataset.target_spans[0]]


@pytest.fixture
def read(tmp_path):
    def read(content, name="my data.csv", **settings):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_file(TaskSpec(train=str(path), **settings))

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").replace("\r\nand", "\nand"),
        CLEAN.replace("\n", "\r").replace("\rand", "\nand"),
        gzip.compress(CLEAN.encode()),
        CLEAN.replace(",", ";").replace("Crème;", "Crème,"),
        CLEAN.replace("text,label", " Text , LABEL"),
        "My export, 2026\n\n" + CLEAN,
        CLEAN.replace("third", "\n,\nthird") + "\n\n",
        CLEAN.rstrip(),
    ],
    ids=range(10),
)
def test_files_as_people_save_them(read, content):
    assert labelled(read(content)) == ROWS


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        ("sentence,label\na,b\n", {}, r"line 1: there is no column 'text'.*`columns`"),
        ("text,label,Label\na,b,c\n", {}, "line 1: 2 columns are named 'label'"),
        ("text,label\na,x\n,y\n", {}, "line 3: the text is empty"),
        ('text,label\n"a\nb",x\nc, \n', {}, "line 4: the label is empty"),
        ("text,label\none, two,x\n", {}, "line 2: the header has 2 cells, and this row 3"),
        ('text,label\na,x\n"open,x\nb,y\n', {}, "line 3: the quotes do not pair up"),
        ("text,label\na,x\ntext,label\n", {}, "line 3: the header is repeated"),
        ("text,label\n", {}, "has no examples"),
        ("", {}, "is empty"),
        (b"PK\x03\x04\0\0", {}, "is not text"),
        (gzip.compress(CLEAN.encode())[:-9], {}, "cannot be read"),
        ("text,label,index\na b,x,2\n", {"unit": "token"}, "line 2: words 2 to 3 are not a span"),
        ("text,label,start,end\nab cd,x,3,5\n", {"unit": "span"}, "set `offsets: characters`"),
        ("text,label,index\na b,x,one\n", {"unit": "token"}, "line 2: 'index' must be a whole"),
        ("text,label,start,end\nab,x,1,9\n", {"unit": "span", "offsets": "characters"}, "1 to 9"),
        ("text,label\n" + "a " * 60_000 + ",x\n", {}, "line 2: .* the limit is 100,000"),
        ("text,label\n" + "a" * 1_000_001, {}, "line 2 .* the limit is 1,000,000"),
        ('text\tlabel\n"a\tx\nb"\ty\n', {}, "Set the task's `quoted`"),
    ],
    ids=range(18),
)
def test_errors_name_the_file_line_and_cause(read, content, settings, message):
    with pytest.raises(InputError, match=rf"my data\.csv.*{message}"):
        read(content, **settings)


def test_tsv_with_or_without_quoting(read):
    assert read('text\tlabel\n"Stop," he said\tx\n', "a.tsv").texts[0] == '"Stop," he said'
    assert read('text\tlabel\n"a ""b""\nc"\tx\n', "a.tsv").texts[0] == 'a "b"\nc'


def test_word_indexes_and_character_offsets_agree(read):
    header = "Sentence,label,head start,head_end,tail_start,tail_end\n"
    settings = {"unit": "span_pair", "columns": {"text": "sentence"}}
    words = read(header + "the cat saw the big cat,x,4,6,1,2\n", **settings)
    characters = read(
        header + "the cat saw the big cat,x,16,23,4,7\n", offsets="characters", **settings
    )
    assert words.to_table().equals(characters.to_table()) and targets(words) == ["big cat", "cat"]
    inside = read("text,label,start,end\nunhappy!,x,2,7\n", unit="span", offsets="characters")
    assert targets(inside) == ["happy"] and len(inside.sentences[0].words) == 3


def test_json_lines_keep_labels_as_written(read):
    lines = [
        f'{{"text": ["New York", "is"], "index": 0, "label": {label}}}'
        for label in ("1", "1.0", "true", '"01"')
    ]
    examples = read("\n".join(lines), "a.jsonl", unit="token")
    assert list(examples.labels) == ["1", "1.0", "true", "01"]
    assert targets(examples) == ["New York"]
    with pytest.raises(InputError, match="line 2: this is not a JSON object"):
        read(lines[0] + "\n{", "a.jsonl", unit="token")


CONLLU = "# text = Cats can't\n" + "".join(
    f"{number}\t{form}\t_\t{tag}\t_\t{feats}\t_\t_\t_\t_\n"
    for number, form, tag, feats in [
        ("1", "#Cats", "NOUN", "Case=Nom|Number=Plur"),
        ("2-3", "can't", "_", "_"),
        ("2", "ca", "AUX", "_"),
        ("3", "n't", "PART", "_"),
        ("3.1", "fly", "VERB", "_"),
    ]
)


def test_conllu(read):
    assert list(read(CONLLU, "a.conllu").labels) == ["NOUN", "AUX", "PART"]
    assert read(CONLLU, "a.conllu", empty_nodes=True).texts[3] == "#Cats can't fly"
    plural = read(CONLLU, "a.conllu", columns={"label": "feats.Number"})
    assert (plural.labels.item(), targets(plural)) == ("Plur", ["#Cats"])
    with pytest.raises(InputError, match="nearest is 'deprel'"):
        read(CONLLU, "a.conllu", columns={"label": "deprl"})
    with pytest.raises(InputError, match="line 8: a new sentence starts"):
        read(CONLLU * 2, "a.conllu")


def test_conll_columns(read):
    content = "-DOCSTART- -X- O\n\n# SYM O\nParis NNP B-LOC\n\nHi UH O\n"
    assert labelled(read(content, "a.conll")) == [
        ("# Paris", "O"),
        ("# Paris", "B-LOC"),
        ("Hi", "O"),
    ]
    assert read(content, "a.conll", columns={"label": 2}).labels[1] == "NNP"
    with pytest.raises(InputError, match="line 7: there are 2 columns, not 3"):
        read(content + "there O\n", "a.conll")


def test_spert(read):
    entities = [{"type": "Loc", "start": 2, "end": 3}, {"type": "Peop", "start": 0, "end": 1}]
    record = {"tokens": ["Ann", "in", "Rome"], "entities": entities}
    good, bad = ({**record, "relations": [{"type": "In", "head": h, "tail": 0}]} for h in (1, -1))
    assert list(read(json.dumps([good]), "a.json", unit="span").labels) == ["Loc", "Peop"]
    assert targets(read(json.dumps([good]), "a.json", unit="span_pair")) == ["Ann", "Rome"]
    with pytest.raises(InputError, match="record 2: 'entity -1'"):
        read(json.dumps([good, bad]), "a.json", unit="span_pair")


def task(folder, seed=0, **settings):
    paths = {
        k: str(folder / v)
        for k, v in settings.items()
        if k.startswith(("train", "test")) and isinstance(v, str)
    }
    return read_task("mine", TaskSpec(**settings | paths), corpora=folder, seed=seed)


def test_ready_vectors_in_every_format(tmp_path, random):
    X, y = random.normal(size=(6, 3)).astype(np.float32), np.array([0, 1, 0, 1, 2, 2])
    np.save(tmp_path / "x.npy", X)
    np.savez(tmp_path / "x.npz", X=X, y=y)
    save_file({"hidden": X, "labels": y}, tmp_path / "x.safetensors")
    np.savetxt(tmp_path / "x.txt", X)
    np.savetxt(tmp_path / "x.csv", X, delimiter=", ", newline=",\n,,\n")
    np.savetxt(tmp_path / "y.txt", y, "%d")
    for name in ("x.npy", "x.npz", "x.safetensors", "x.txt", "x.csv"):
        labels = {} if name in ("x.npz", "x.safetensors") else {"train_labels": "y.txt"}
        dataset = task(tmp_path, train=name, test_fraction=0, **labels)
        assert np.array_equal(dataset.vectors, X) and np.array_equal(dataset.codes, y)
    split = task(tmp_path, train="x.npz", test_fraction=0.3)
    rows = [int(name.split()[-1]) - 1 for name in split.row_names]
    assert rows != sorted(rows) and np.array_equal(split.vectors, X[rows])

    X[4, 1] = np.nan
    for matrix, message in ((X, "row 5: a value is NaN"), (X[:3], "3 vectors but .* 6 labels")):
        np.save(tmp_path / "x.npy", matrix)
        with pytest.raises(InputError, match=message):
            task(tmp_path, train="x.npy", train_labels="y.txt")


def test_the_split_is_seeded_and_keeps_sentences_whole(tmp_path):
    (tmp_path / "a.conll").write_text("".join(f"w{i} A\nx B\ny A\n\n" for i in range(50)))
    dataset = task(tmp_path, train="a.conll")
    train, test = (set(dataset.texts[side]) for side in (dataset.train, dataset.test))
    assert (len(train), len(test)) == (40, 10) and not train & test
    again, other = (labelled(task(tmp_path, seed, train="a.conll")) for seed in (0, 1))
    assert labelled(dataset) == again != other
    capped = task(tmp_path, train="a.conll", max_train=20)
    assert capped.n_train == 20 and "20 of 120" in capped.notes[0].detail
    dataset.save(tmp_path / "stored.parquet", Stamp("examples"))
    assert Dataset.load(tmp_path / "stored.parquet")[0].to_table().equals(dataset.to_table())


def test_unseen_labels_and_leakage_are_reported(tmp_path):
    (tmp_path / "a.csv").write_text("text,label\none,x\ntwo,y\n")
    (tmp_path / "b.csv").write_text("text,label\none,x\nthree,Y\n")
    dataset = task(tmp_path, train="a.csv", test="b.csv")
    assert dataset.codes.tolist() == [0, 1, 0, -1]
    assert [note.kind for note in dataset.notes] == [
        "label only in test",
        "labels differ only in case",
        "leakage",
    ]


def test_test_examples_that_contradict_each_other_are_reported(tmp_path):
    (tmp_path / "a.csv").write_text("text,label\none,x\ntwo,y\n")
    (tmp_path / "b.csv").write_text("text,label\nsix,x\nten,y\nten,y\nsix,y\n")
    ((kind, detail),) = task(tmp_path, train="a.csv", test="b.csv").notes
    assert kind == "conflicting labels" and "b.csv, line 5: an earlier" in detail


def test_a_domain_is_audited_and_balanced(tmp_path):
    ambiguous = [f"a {i}" for i in range(12)] + ["A 0.", "both"]
    plain = [f"b {i}" for i in range(20)] + ["Both!"]
    (tmp_path / "a").write_text("\n".join(ambiguous))
    (tmp_path / "b").write_text("\n".join(plain))
    with (tmp_path / "t.csv").open("w", newline="") as table:
        csv.writer(table).writerows(
            [("text", "label"), *((t, "1") for t in ambiguous), *((t, "0") for t in plain)]
        )
    files = DomainSpec(ambiguous=str(tmp_path / "a"), unambiguous=str(tmp_path / "b"))
    for spec in (files, DomainSpec(table=str(tmp_path / "t.csv"), ambiguous_label="1")):
        dataset, audit = read_domain("mine", spec, tmp_path, 0)
        assert audit == {
            "read": 35,
            "repeats": 1,
            "both_labels": 1,
            "left_out_to_balance": 8,
            "kept": 24,
        }
        assert list(dataset.texts[dataset.labels == "ambiguous"]) == ambiguous[:12]
        assert "'both'" in dataset.notes[0].detail
