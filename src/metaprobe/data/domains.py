"""Ambiguity domains: read, audited for leakage, and balanced."""

import re
import unicodedata
import zlib
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from metaprobe.data.catalogue import DOMAINS
from metaprobe.data.dataset import Dataset
from metaprobe.data.domain_spec import DomainSpec
from metaprobe.data.example import Example
from metaprobe.data.formats import TABLES, format_of
from metaprobe.data.readers.public import AMBIGUOUS, UNAMBIGUOUS, read_sentence_files
from metaprobe.data.readers.tabular import table_examples
from metaprobe.data.spec import TaskSpec
from metaprobe.foundation.errors import InputError, Note, suggest
from metaprobe.foundation.schema import parse

MIN_CLASS = 10  # sentences: fewer cannot fill training, validation and test folds


def sentence_key(text: str) -> str:
    """What two sentences share if they differ only in case, spacing and punctuation."""
    return " ".join(re.findall(r"\w+", unicodedata.normalize("NFC", text).casefold())) or text


def read_domain(
    name: str, spec: DomainSpec | None, corpora: Path, seed: int
) -> tuple[Dataset, dict[str, int]]:
    """A domain's distinct sentences in classes of equal size, with a count of what was left out."""
    examples = list(DOMAINS[name].read(corpora)) if spec is None else _read_own(spec)
    variants: dict[str, dict[str | None, Example]] = defaultdict(dict)
    for example in examples:
        variants[sentence_key(example.sentence.text)].setdefault(example.label, example)
    contested = [found[AMBIGUOUS] for found in variants.values() if len(found) == 2]
    classes = [
        [found[label] for found in variants.values() if list(found) == [label]]
        for label in (AMBIGUOUS, UNAMBIGUOUS)
    ]
    size = min(map(len, classes))
    if size < MIN_CLASS:
        raise InputError(
            f"Domain {name!r} has {len(classes[0])} distinct ambiguous and {len(classes[1])} "
            f"unambiguous sentences. Give it at least {MIN_CLASS} of each."
        )
    random = np.random.default_rng([seed, zlib.crc32(name.encode())])
    kept = [own[row] for own in classes for row in np.sort(random.permutation(len(own))[:size])]
    audit = {
        "read": len(examples),
        "repeats": len(examples) - sum(map(len, variants.values())),
        "both_labels": len(contested),
        "left_out_to_balance": sum(map(len, classes)) - len(kept),
        "kept": len(kept),
    }
    notes = [
        Note("both labels", f"{example.origin}: removed {example.sentence.text!r}")
        for example in contested
    ]
    return Dataset.from_examples("sentence", kept).with_notes(notes), audit


def _read_own(spec: DomainSpec) -> list[Example]:
    if spec.table is None:
        return list(read_sentence_files(*map(Path, spec.files)))
    implied = format_of(spec.table)
    # Outer white space could give the label away, so it goes whatever the format.
    kind = implied if implied in TABLES else "csv"
    settings = {"format": kind, "columns": spec.columns, "strip": True}
    task = parse(TaskSpec, {"train": spec.table, **settings})
    examples = table_examples(Path(spec.table), task)
    labels = sorted({str(example.label) for example in examples})
    if len(labels) != 2 or spec.ambiguous_label not in labels:
        raise InputError(
            f"{spec.table} needs two labels, one of them `ambiguous_label` "
            f"({spec.ambiguous_label!r}). {suggest(spec.ambiguous_label, labels[:20])}"
        )
    return [
        replace(example, label=AMBIGUOUS if example.label == spec.ambiguous_label else UNAMBIGUOUS)
        for example in examples
    ]
