"""The tasks and ambiguity domains that a config can name without describing them."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from metaprobe.data.columns import Columns
from metaprobe.data.example import Example, Unit
from metaprobe.data.readers import public
from metaprobe.data.readers.spert import read_spert
from metaprobe.data.readers.tabular import table_examples
from metaprobe.data.spec import TaskSpec
from metaprobe.foundation.schema import parse

BUNDLED = Path(__file__).with_name("bundled")
DIGITS = "digits"  # scikit-learn's 8 × 8 images, as ready vectors
DOMAIN_TASK = "ambiguity-"  # this prefix turns a domain's name into a task's

Split = str  # "train", "test", or the name of a further test set

_TRUTH = {
    "cities": "cities.csv",
    "negated": "neg_cities.csv",
    "spanish": "sp_en_trans.csv",
    "larger": "larger_than.csv",
}
_COORDINATES = ("latitude", "longitude")


class Task(NamedTuple):
    corpus: str | None  # None if bundled
    unit: Unit
    read: Callable[[Path, Split], Iterable[Example]]  # from the folder that holds all corpora
    sizes: tuple[int, int]  # train, and all the others
    splits: tuple[Split, ...] = ("train", "test")  # with no "test", part of training is held out
    columns: tuple[str, ...] = ()  # those of a continuous target
    answers: tuple[tuple[str, str], ...] = ()  # what a model says for each label
    is_paired: bool = False  # whether it has pairs of texts for patching, and no labels


class Domain(NamedTuple):
    corpora: tuple[str, ...]
    read: Callable[[Path], Iterable[Example]]
    size: int  # roughly, once balanced


def _streusle(column: int) -> Task:
    def read(root: Path, split: Split) -> Iterable[Example]:
        return public.read_streusle(root / f"streusle/streusle.ud_{split}.conllulex", column)

    return Task("streusle", "token", read, (4282, 457))


def _pos(root: Path, split: Split) -> Iterable[Example]:
    sentences = slice(800) if split == "train" else slice(800, None)
    return public.read_pud(root / "ud-pud/en_pud-ud-test.conllu", sentences)


def _trec(fine: bool) -> Task:
    def read(root: Path, split: Split) -> Iterable[Example]:
        name = "train_5500.label" if split == "train" else "TREC_10.label"
        return public.read_trec(root / "trec" / name, fine)

    return Task("trec", "sentence", read, (5452, 500))


def _sst2(root: Path, split: Split) -> Iterable[Example]:
    return public.read_sst2(root / f"sst2/stsa.binary.{split}")


def _unseen_sst2(root: Path, split: Split) -> Iterable[Example]:
    """For models that were fine-tuned on SST-2: learn from its test file, and test on its dev."""
    part = "test" if split == "train" else "dev"
    return public.read_unseen_sst2(root / f"sst2/stsa.binary.{part}")


def _spert(corpus: str, unit: Unit, sizes: tuple[int, int]) -> Task:
    def read(root: Path, split: Split) -> Iterable[Example]:
        path = root / corpus / f"{corpus}_{split}.json"
        return read_spert(path, TaskSpec(train=str(path), unit=unit))

    return Task(corpus, unit, read, sizes)


def _semeval(root: Path, split: Split) -> Iterable[Example]:
    name = "TRAIN_FILE.TXT" if split == "train" else "TEST_FILE_FULL.TXT"
    return public.read_semeval(root / "semeval2010" / name)


def _truth(own: str, size: int) -> Task:
    """One set of statements to learn from, with the other three as test sets."""

    def read(root: Path, split: Split) -> Iterable[Example]:
        return public.read_truth(root / "truth" / _TRUTH[own if split == "train" else split])

    train = size * 4 // 5
    others = (name for name in _TRUTH if name != own)
    return Task("truth", "sentence", read, (train, 5326 - train), ("train", *others))


def _places(root: Path, split: Split) -> Iterable[Example]:
    path = root / "places/world_place.csv"
    keys: dict = {"columns": {"text": "name", "label": [*_COORDINATES], "split": "is_test"}}
    keys |= {"splits": {"train": False, "test": True}}
    spec = parse(TaskSpec, {"train": str(path), "target": "continuous", "strip": True} | keys)
    return (replace(own, split="train") for own in table_examples(path, spec) if own.split == split)


def _bundled(name: str, unit: Unit, sizes: tuple[int, int], **columns: Any) -> Task:
    def read(_: Path, split: Split) -> Iterable[Example]:
        path = BUNDLED / f"{name}.{split}.tsv"
        spec = TaskSpec(train=str(path), unit=unit, columns=Columns(**columns))
        for example in table_examples(path, spec):
            yield replace(example, origin=example.origin.replace(str(path), path.name))

    return Task(None, unit, read, sizes)


def _agreement(label: str, group: str) -> Task:
    task = _bundled("agreement", "sentence", (160, 240), label=label, group=group)
    answers = ("singular", " is"), ("plural", " are")
    return task._replace(splits=("train", "test", "clauses"), answers=answers)


def _pairs(name: str, count: int, corrupt: str = "corrupt") -> Task:
    columns = {"text": "clean", "corrupt": corrupt, "group": "group"}
    task = _bundled(name, "sentence", (2 * count, 0), **columns)
    return task._replace(splits=("train",), is_paired=True)


def _curated(root: Path) -> Iterable[Example]:
    folder = root / "curated"
    names = "dry_run_probe_ambig", "dry_run_probe_nonambig"
    return public.read_sentence_files(*(folder / name for name in names))


def _bundled_domain(name: str) -> Domain:
    paths = (BUNDLED / f"{name}.ambiguous.txt", BUNDLED / f"{name}.unambiguous.txt")
    return Domain((), lambda _: public.read_sentence_files(*paths), 60)


TASKS = {
    "ps-role": _streusle(13),
    "ps-func": _streusle(14),
    "pos": Task("ud-pud", "token", _pos, (16860, 4323)),
    "trec-6": _trec(fine=False),
    "trec-50": _trec(fine=True),
    "atis": Task("atis", "sentence", public.read_atis, (4978, 893)),
    "conll04": _spert("conll04", "span_pair", (1283, 422)),
    "scierc-ner": _spert("scierc", "span", (5598, 1685)),
    "scierc-rel": _spert("scierc", "span_pair", (3219, 974)),
    "semeval": Task("semeval2010", "span_pair", _semeval, (8000, 2717)),
    "sst2": Task("sst2", "sentence", _sst2, (6920, 1821)),
    "sst2-unseen": Task("sst2", "sentence", _unseen_sst2, (1818, 870)),
    "truth": _truth("cities", 1496),
    "truth-negated": _truth("negated", 1496),
    "truth-spanish": _truth("spanish", 354),
    "truth-larger": _truth("larger", 1980),
    "places": Task("places", "sentence", _places, (31668, 7917), columns=_COORDINATES),
    "indirect-object": _pairs("indirect-object", 48),
    "indirect-object-names": _pairs("indirect-object", 48, "renamed"),
    "capitals": _pairs("capitals", 30),
    "demo-subject": _agreement("subject_number", "subject"),
    "demo-other-noun": _agreement("other_number", "other"),
    "demo-senses": _bundled("senses", "token", (100, 50)),
    "demo-requests": _bundled("requests", "sentence", (80, 40)),
    "demo-styles": _bundled("requests", "sentence", (80, 64))._replace(
        splits=("train", "test", "informal")
    ),
}

DOMAINS = {
    "coco": Domain(("coco",), lambda root: public.read_coco(root / "coco"), 920),
    "hvg": Domain(("hvg",), lambda root: public.read_hvg(root / "hvg"), 2800),
    "lava": Domain(
        ("lava", "coco"), lambda root: public.read_lava(root / "lava/lava.json", root / "coco"), 470
    ),
    "curated": Domain(("curated",), _curated, 200),
    "ambient": Domain(("ambient",), lambda root: public.read_ambient(root / "ambient"), 860),
    "demo-lexical": _bundled_domain("lexical"),
    "demo-structural": _bundled_domain("structural"),
}


def is_paired(name: str, spec: TaskSpec) -> bool:
    """Whether a task has pairs of texts for patching."""
    return bool(spec.columns.corrupt) if spec.train else name in TASKS and TASKS[name].is_paired


def description(task: str) -> str:
    if task.startswith(DOMAIN_TASK):
        return "Is a sentence ambiguous?"
    listed = Path(__file__).with_name("descriptions.yaml").read_text(encoding="utf-8")
    return yaml.safe_load(listed)[task]
