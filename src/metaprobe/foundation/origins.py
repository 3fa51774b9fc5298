"""How vectors were made, and whether two sets of them were made in the same way."""

import re
import warnings
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, TypedDict, cast

from metaprobe.foundation.errors import InputError
from metaprobe.foundation.places import SiteKind


class Origin(TypedDict, total=False):
    """Where vectors were read, and how. A field that is not known is absent.

    Most fields are the arguments of `embed` that have the same names.

    Attributes
    ----------
    model : a name or a hub id, or the absolute path of a folder.
    revision, checksum : the hub's commit, or a digest of the folder's files. They identify a model
        under any name.
    loaded : whether the user had loaded the model, so that its name does not bring it back.
    layer, head : a number; or a list in the order of the array, if it holds several.
    spans : the number of target spans in each example: 0, 1 or 2.
    pairs : whether each example has a second text.
    pair : "apart" or "together", if it has.
    at_last_word : whether a conversation that ends in a reply is read up to that reply's last word.
    pooled_by : what `pooling` came to, where that was "auto".
    config : the keys of a study's model that `embed` has no argument for.
    changed : whether the numbers differ from those that the model gave.
    """

    model: str
    revision: str
    checksum: str
    loaded: bool
    untrained: bool
    precision: str
    max_length: int
    site: SiteKind
    layer: Any
    head: Any
    template: str | None
    chat: bool
    special_tokens: bool
    spans: int
    pairs: bool
    pair: str
    turns: str
    chat_options: dict[str, Any] | None
    at_last_word: bool
    pooling: str
    pooled_by: str
    subword_pooling: str
    config: dict[str, Any]
    changed: bool


class UnknownOrigin(UserWarning):
    """Vectors do not say where they came from, so a mismatch could not be ruled out."""


MODEL_FIELDS = ("model", "revision", "checksum", "loaded")
# The number format and the length limit only round or window the same vectors.
_MUST_MATCH = ["untrained", "site", "layer", "head"]
_MUST_MATCH += [
    "template",
    "chat",
    "chat_options",
    "turns",
    "spans",
    "pairs",
    "pair",
    "subword_pooling",
]


def without(origin: Origin, fields: Collection[str]) -> Origin:
    return cast(Origin, {name: value for name, value in origin.items() if name not in fields})


def of_one_place(origin: Origin) -> Origin:
    """The origin without a layer or a head of which it has several."""
    return without(origin, [name for name in ("layer", "head") if type(origin.get(name)) is list])


def is_same_model(one: Origin, other: Origin) -> bool | None:
    """None if the two cannot be compared, as when one names a folder that has since moved."""
    for field in ("revision", "checksum"):
        if one.get(field) and other.get(field):
            return one.get(field) == other.get(field)
    if one.get("model") == other.get("model"):
        return True
    names = [Path(origin.get("model", "")) for origin in (one, other)]
    if names[0].name == names[1].name and not all(name.is_absolute() for name in names):
        return None  # a hub id may be written with or without its owner
    return False if _is_identified(one) and _is_identified(other) else None


def mismatches(expected: Origin, found: Origin) -> Iterator[str]:
    """Each field that both know and that differs, in words such as "`layer` 4, not 2"."""
    if is_same_model(expected, found) is False:
        yield f"`model` {_model_title(found)}, not {_model_title(expected)}"
    fields = [field for field in _MUST_MATCH if field in expected and field in found]
    if _pool_differently(expected, found):
        fields.append("pooling")
    for field in fields:
        if expected.get(field) != found.get(field):
            yield f"`{field}` {found.get(field)!r}, not {expected.get(field)!r}"


def require_same_origin(
    expected: Origin, found: Origin, *, subject: str, name: str = "X", remedy: str = ""
) -> None:
    """Refuse vectors that were made in another way than those which `subject` learned from.

    Where the vectors called `name` do not say how they were made, warn that this is unchecked.
    """
    if "site" not in expected:
        return
    remedy = remedy or f"Make both in the same way. To go on unchecked, give np.asarray({name})."
    if differences := list(mismatches(expected, found)):
        raise InputError(
            f"{name} was not made as the vectors of {subject} were. It has "
            f"{'; and '.join(differences)}. {remedy}"
        )
    if found.get("at_last_word") and "turns" not in expected:
        raise InputError(
            f"The vectors of {subject} are from a release that read a reply at the mark after it, "
            f"and {name} is read at the reply's last word. Embed its examples and fit it again."
        )
    if found and expected.get("changed") and not found.get("changed"):
        raise InputError(
            f"The vectors of {subject} were not what `embed` gives: they had been changed, as by "
            f"centring or normalising, and {name} has not. Change {name} in the same way."
        )
    if found.get("changed") and not expected.get("changed"):
        raise InputError(
            f"{name} has been changed since `embed` made it, as by centring or normalising, and "
            f"the vectors of {subject} had not. {remedy}"
        )
    if not found or is_same_model(expected, found) is None:
        place = ", ".join(f"{key} {expected.get(key)}" for key in ("model", "site", "layer"))
        warnings.warn(
            f"It is not known where {name} came from, so nothing checks that it was made as the "
            f"vectors of {subject} were ({place}).",
            UnknownOrigin,
            stacklevel=4,
        )


def _is_identified(origin: Origin) -> bool:
    """Whether it has a checksum, or names a model of the hub or a folder that is still there."""
    name = origin.get("model", "")
    if Path(name).is_absolute():
        return "checksum" in origin or Path(name).exists()
    return bool(re.fullmatch(r"[\w.-]+(/[\w.-]+)?", name))


def _model_title(origin: Origin) -> str:
    version = origin.get("revision") or origin.get("checksum")
    return repr(origin.get("model")) + (f" (version {version[:7]})" if version else "")


def _pool_differently(one: Origin, other: Origin) -> bool:
    """A span is the mean of its words, whatever the pooling of whole texts is."""
    if not ("pooling" in one and "pooling" in other) or one.get("spans") or other.get("spans"):
        return False
    return one.get("pooled_by", one["pooling"]) != other.get("pooled_by", other["pooling"])
