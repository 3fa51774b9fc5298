"""Readers for the public corpora that have formats of their own."""

import csv
import json
import re
from collections.abc import Iterator
from pathlib import Path

from metaprobe.data.example import Example, Sentence
from metaprobe.data.readers.conllu import conllu_sentences, token_examples
from metaprobe.data.readers.text import filled_lines, place, read_lines, read_text
from metaprobe.foundation.errors import InputError

AMBIGUOUS, UNAMBIGUOUS = "ambiguous", "unambiguous"


def read_streusle(path: Path, label_column: int) -> Iterator[Example]:
    """Prepositions and possessives that have a supersense and are not in a multiword expression."""

    def supersense(cells: list[str]) -> str | None:
        return cells[label_column] if cells[13].startswith("p.") and cells[10] == "_" else None

    for tokens in conllu_sentences(path, empty_nodes=False):
        yield from token_examples(tokens, 1, supersense)


def read_pud(path: Path, sentences: slice) -> Iterator[Example]:
    # The published sizes count the treebank's seven empty nodes as tokens.
    for tokens in list(conllu_sentences(path, empty_nodes=True))[sentences]:
        yield from token_examples(tokens, 1, lambda cells: cells[3])


def read_trec(path: Path, fine: bool) -> Iterator[Example]:
    for origin, line in filled_lines(path, "iso8859-1"):
        label, *words = line.split()
        label = label if fine else label.split(":")[0]
        yield Example(Sentence.from_words(words), (), label, origin)


def read_sst2(path: Path) -> Iterator[Example]:
    for origin, line in filled_lines(path):
        digit, *words = line.split()
        yield Example(Sentence.from_words(words), (), ("negative", "positive")[int(digit)], origin)


def read_unseen_sst2(path: Path) -> Iterator[Example]:
    """Those sentences that are no sentence or phrase of the training file beside `path`."""
    training = read_sst2(path.with_suffix(".train"))
    seen = "\n".join(f" {example.sentence.text} " for example in training)
    return (example for example in read_sst2(path) if f" {example.sentence.text} " not in seen)


def read_truth(path: Path) -> Iterator[Example]:
    """Statements, in groups by their city, their two numbers or their Spanish word."""
    for number, row in enumerate(csv.DictReader(read_lines(path)), 2):
        if "n1" in row:
            group = " and ".join(sorted([row["n1"], row["n2"]]))
        else:
            group = row.get("city") or row["statement"].split("'")[1]
        label = ("false", "true")[int(row["label"])]
        sentence = Sentence.from_text(row["statement"])
        yield Example(sentence, (), label, place(path, number), group=group)


def read_atis(corpora: Path, split: str) -> Iterator[Example]:
    folder = corpora / "atis"
    vocabulary = read_lines(folder / "atis.dict.vocab.csv")
    intents = read_lines(folder / "atis.dict.intent.csv")
    queries = filled_lines(folder / f"atis.{split}.query.csv")
    labels = read_lines(folder / f"atis.{split}.intent.csv")
    for (origin, query), label in zip(queries, labels, strict=True):
        words = [vocabulary[int(number)] for number in query.split()]
        words = [word for word in words if word not in ("BOS", "EOS")]
        yield Example(Sentence.from_words(words), (), intents[int(label)], origin)


def read_semeval(path: Path) -> Iterator[Example]:
    """Records of a quoted sentence with two tagged entities, a label and a comment."""
    lines = [line for line in filled_lines(path) if not line[1].startswith("Comment")]
    for (origin, record), (_, label) in zip(lines[::2], lines[1::2], strict=True):
        parts = re.fullmatch(r'\d+\t"(.*)<e1>(.*)</e1>(.*)<e2>(.*)</e2>(.*)"', record)
        if not parts:
            raise InputError(f"{origin}: expected an id and a quoted sentence with <e1> and <e2>.")
        ends = [len("".join(parts.groups()[:count])) for count in range(1, 5)]
        spans = [(ends[0], ends[1]), (ends[2], ends[3])]
        yield Example.from_offsets("".join(parts.groups()), spans, label, origin)


def plain_example(origin: str, text: str, label: str) -> Example:
    # Outer white space would give the label away: only COCO's ordinary captions have any.
    return Example(Sentence.from_text(text.strip()), (), label, origin)


def read_sentence_files(ambiguous: Path, unambiguous: Path) -> Iterator[Example]:
    for path, label in ((ambiguous, AMBIGUOUS), (unambiguous, UNAMBIGUOUS)):
        yield from (plain_example(*line, label) for line in filled_lines(path))


def read_coco(folder: Path) -> Iterator[Example]:
    for line in filled_lines(folder / "test_2017_mscoco.en.gz"):
        yield plain_example(*line, AMBIGUOUS)
    yield from _ordinary_captions(folder, half=0)


def read_lava(path: Path, coco: Path) -> Iterator[Example]:
    for number, record in enumerate(json.loads(read_text(path)), 1):
        yield plain_example(f"{path}, record {number}", record["text"], AMBIGUOUS)
    yield from _ordinary_captions(coco, half=1)


def _ordinary_captions(folder: Path, half: int) -> Iterator[Example]:
    """Captions that neither repeat an ambiguous one nor describe its image.

    The COCO and LAVA domains take different halves of the images, so that they share none.
    """
    ambiguous = {text for _, text in filled_lines(folder / "test_2017_mscoco.en.gz")}
    images = set(map(int, re.findall(r"_(\d+)\.jpg", read_text(folder / "test_2017_mscoco.txt"))))
    path = folder / "captions_val2017.json"
    for record in json.loads(read_text(path))["annotations"]:
        image, caption = record["image_id"], record["caption"].strip()
        if image % 2 == half and image not in images and caption not in ambiguous:
            yield plain_example(f"{path}, caption {record['id']}", caption, UNAMBIGUOUS)


def read_hvg(folder: Path) -> Iterator[Example]:
    for part, label in (("challenge-test-set", AMBIGUOUS), ("train", UNAMBIGUOUS)):
        for origin, line in filled_lines(folder / f"hindi-visual-genome-{part}.txt"):
            yield plain_example(origin, line.split("\t")[5], label)


def read_ambient(folder: Path) -> Iterator[Example]:
    for name in ("dev.jsonl", "test.jsonl"):
        for origin, line in filled_lines(folder / name):
            record = json.loads(line)
            label = AMBIGUOUS if record["premise_ambiguous"] else UNAMBIGUOUS
            yield plain_example(origin, record["premise"], label)
