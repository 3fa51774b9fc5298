"""Refusing the values that usually mean "no label", before they are taken for a class."""

import re
from collections import Counter
from collections.abc import Iterable

from metaprobe.foundation.errors import InputError

PLACEHOLDERS = {-1, -100}  # of Hugging Face's test sets, and of PyTorch's `ignore_index`
_PRINTED_AS_MISSING = {"nan", "NaN", "<NA>", "_"}  # by pandas, and in CoNLL files


def placeholders_among(labels: Iterable[object]) -> dict[str, int]:
    """Each label that seems to stand for none, and its number of examples.

    The labels -1 and 1, or -2 to 2, are ordinary ones.
    """
    counts = Counter(map(str, labels))
    whole = (text for text in counts if re.fullmatch(r"[+-]?\d{1,9}(\.0*)?", text))
    numbers = {text: int(float(text)) for text in whole}
    negative = {number for number in numbers.values() if number < 0}
    others = counts.keys() - numbers.keys() - _PRINTED_AS_MISSING
    if not negative <= PLACEHOLDERS or any(re.match(r"-\.?\d", text) for text in others):
        negative = set()
    if not others and 0 not in numbers.values() and len(set(numbers.values()) - {-100}) < 3:
        negative -= {-1}
    return {
        text: count
        for text, count in counts.items()
        if numbers.get(text) in negative or text in _PRINTED_AS_MISSING
    }


def refuse_placeholders(labels: Iterable[object], place: str, assign: str) -> None:
    """`assign` is how a key is given its value there: "=" in Python, or ": " in a config."""
    if found := placeholders_among(labels):
        listed = ", ".join(text if text.startswith("-") else f'"{text}"' for text in found)
        raise InputError(
            f"{place} has {sum(found.values())} example(s) labelled {' or '.join(found)}, which "
            "usually marks an example that has no label. To leave them out, set "
            f"`ignore_labels{assign}[{listed}]`. If that is a class like the others, set "
            f"`ignore_labels{assign}[]`."
        )
