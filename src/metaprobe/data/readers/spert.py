"""SpERT's JSON: tokenised sentences with their entities and the relations between them."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from metaprobe.data.example import Example, Sentence, Unit, is_word_list
from metaprobe.data.readers.json_rows import TOO_DEEP
from metaprobe.data.readers.text import place, read_text
from metaprobe.data.spec import TaskSpec
from metaprobe.foundation.errors import InputError

_SHAPE = (
    "A SpERT record has `tokens`, `entities` (type, start, end) and `relations` (type, and head "
    "and tail as entity indexes)."
)


def read_spert(path: Path, spec: TaskSpec) -> list[Example]:
    """Every entity (unit `span`) or every relation (unit `span_pair`)."""
    if spec.task_unit not in ("span", "span_pair"):
        raise InputError(f"{path} is in SpERT's format. Set `unit` to span or span_pair.")
    text = read_text(path, spec.encoding)
    try:
        records = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{place(path, error.lineno)}: this is not JSON ({error.msg}). "
            "For an object on each line, set `format: jsonl`."
        ) from None
    except RecursionError:
        raise InputError(f"{path}: {TOO_DEEP}") from None
    if not isinstance(records, list):
        raise InputError(f"{path} must hold a list of records. {_SHAPE}")
    examples: list[Example] = []
    for number, record in enumerate(records, 1):
        origin = f"{path}, record {number}"
        try:
            examples += _examples(record, spec.task_unit, origin)
        except (KeyError, TypeError) as error:
            raise InputError(f"{origin}: {error} is missing or wrong. {_SHAPE}") from None
    return examples


def _examples(record: dict[str, Any], unit: Unit, origin: str) -> Iterator[Example]:
    if not is_word_list(record["tokens"]):
        raise KeyError("tokens")
    sentence = Sentence.from_words(record["tokens"])
    spans = {
        index: (_field(entity, "start", int), _field(entity, "end", int))
        for index, entity in enumerate(record["entities"])
    }
    if unit == "span":
        for index, entity in enumerate(record["entities"]):
            yield Example(sentence, (spans[index],), _field(entity, "type", str), origin)
        return
    for relation in record["relations"]:
        for end in ("head", "tail"):
            if relation[end] not in spans:
                raise KeyError(f"entity {relation[end]}")
        targets = (spans[relation["head"]], spans[relation["tail"]])
        yield Example(sentence, targets, _field(relation, "type", str), origin)


def _field(item: dict[str, Any], key: str, kind: type) -> Any:
    if not isinstance(item[key], kind):
        raise KeyError(key)
    return item[key]
