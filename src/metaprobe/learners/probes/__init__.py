"""The kinds of probe. Each module here is one kind, and its name is what `probes` calls it.

To add a kind, add a module with a list `PROBES`. The notebook, the config, the tables and the
figures all find it there. This module imports nothing slow, since a config is checked against it.
"""

from collections.abc import Callable, Iterable
from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import numpy as np

    from metaprobe.learners.probe_training import ProbeTraining, Trained

DEFAULT_PROBES = ("linear", "mlp")
STORED_PROBE = "linear"  # the kind whose weights are kept, as a `LinearProbe`


class Probe(NamedTuple):
    """One kind of probe, for some kinds of target.

    Attributes
    ----------
    method : its key in the tables' column `method`.
    targets : the kinds of target that it learns.
    train : learns from the vectors. If its last argument is true, it cross-validates too.
    title, meaning : what the report calls it, and how the report defines it.
    look, untrained_look : its colour and marker in figures, on the model and on the untrained one.
    is_quick : whether it is quick enough to train on each of a model's heads.
    is_linear : if it is not, it can combine words, so the same probe on the words is its control.
    """

    method: str
    targets: tuple[str, ...]
    train: "Callable[[ProbeTraining, np.ndarray, bool], Trained]"
    title: str
    meaning: str
    look: tuple[str, str]
    untrained_look: tuple[str, str]
    is_quick: bool = False
    is_linear: bool = False

    @property
    def words_method(self) -> str:
        return f"{self.method}, words alone"

    @property
    def untrained_method(self) -> str:
        return f"{self.method}, random model"


@cache
def probe_names() -> list[str]:
    return sorted(module.name for module in iter_modules(__path__))


def probes_named(names: Iterable[str]) -> list[Probe]:
    """The probes of these kinds, in alphabetical order of the kinds."""
    modules = (import_module(f"{__name__}.{name}") for name in sorted(set(names)))
    return [probe for module in modules for probe in module.PROBES]


def all_probes() -> list[Probe]:
    return probes_named(probe_names())
