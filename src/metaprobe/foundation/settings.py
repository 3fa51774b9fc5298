"""A setting: the task, model and layer that one set of vectors belongs to."""

from collections.abc import Iterable
from typing import Literal, NamedTuple, get_args

READY = "vectors"  # stands in for the model of a task with ready vectors; its one layer is 0
RANDOM = "+random"  # after a model's name: the same architecture, untrained
UNNAMED = "model"  # the model's name when `X` is not a dict
SiteKind = Literal["residual", "attention", "mlp", "heads"]
SITES: tuple[SiteKind, ...] = get_args(SiteKind)
_FIRST_HEAD, _MOST_HEADS = 10**12, 1000


class Setting(NamedTuple):
    task: str
    model: str
    layer: int

    def __str__(self) -> str:
        return f"{self.task}/{self.model}/{self.layer}"


def by_layer(settings: Iterable[Setting]) -> list[Setting]:
    """Tasks and models stay in their order, and the layers of each rise."""
    groups: dict[tuple[str, str], list[Setting]] = {}
    for setting in settings:
        groups.setdefault(setting[:2], []).append(setting)
    return [setting for own in groups.values() for setting in sorted(own)]


class Layer(NamedTuple):
    """One layer of one model, or one head of it by its `head_number`."""

    model: str
    layer: int


def at_site(model: str, site: str) -> str:
    """A study keeps a model's other sites as models of their own, such as "gpt2+heads"."""
    return model if site == "residual" else f"{model}+{site}"


def site_of(model: str) -> SiteKind:
    return next((site for site in SITES if site in model.split("+")[1:]), "residual")


def bare_model(model: str) -> str:
    """The model's name in the config, without its site or the mark of an untrained one."""
    return model.partition("+")[0]


def head_number(layer: int, head: int) -> int:
    """A number that takes the place of a layer's, so that heads are compared as layers are."""
    return _FIRST_HEAD + layer * _MOST_HEADS + head


def layer_and_head(number: int) -> tuple[int, int | None]:
    """The reverse of `head_number`. A layer's own number has no head."""
    return divmod(number - _FIRST_HEAD, _MOST_HEADS) if number >= _FIRST_HEAD else (number, None)


def place_name(number: int) -> str:
    """Such as "layer 9", or "head 9.6" for that layer's head 6."""
    layer, head = layer_and_head(number)
    return f"layer {layer}" if head is None else f"head {layer}.{head}"
