"""Refusing the numbers that usually mean "no label", before they are taken for a class."""

import re
from collections import Counter
from collections.abc import Iterable

from metaprobe.foundation.errors import InputError

PLACEHOLDERS = {-1, -100}  # of Hugging Face's test sets, and of PyTorch's `ignore_index`


def placeholders_among(labels: Iterable[object]) -> dict[str, int]:
    """Each label that is -1 or -100 beside labels that count from 0, and its number of examples.

    The labels -1 and 1, or -2 to 2, are ordinary ones.
    """
    counts = Counter(map(str, labels))
    if not all(re.fullmatch(r"[+-]?\d{1,9}(\.0*)?", text) for text in counts):
        return {}
    numbers = {text: int(float(text)) for text in counts}
    negative = {number for number in numbers.values() if number < 0}
    if not negative <= PLACEHOLDERS:
        return {}
    if 0 not in numbers.values() and len(set(numbers.values()) - {-100}) < 3:
        negative -= {-1}
    return {text: counts[text] for text, number in numbers.items() if number in negative}


def refuse_placeholders(labels: Iterable[object], place: str, assign: str) -> None:
    """`assign` is how a key is given its value there: "=" in Python, or ": " in a config."""
    if found := placeholders_among(labels):
        raise InputError(
            f"{place} has {sum(found.values())} example(s) labelled {' or '.join(found)}, which "
            "usually marks an example that has no label. To leave them out, set "
            f"`ignore_labels{assign}[{', '.join(found)}]`. If that is a class like the others, set "
            f"`ignore_labels{assign}[]`."
        )
