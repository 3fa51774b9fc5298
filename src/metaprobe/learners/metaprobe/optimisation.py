"""The options for fitting MetaProbe's weights, and the location of the shipped ones.

They are kept apart from the model, so that reading a config does not import the solvers.
"""

from pathlib import Path
from typing import Literal

from pydantic import Field, PositiveInt

from metaprobe.foundation.artefacts import PathLike
from metaprobe.foundation.errors import require
from metaprobe.foundation.schema import Section

SHIPPED = ("soft", "universal", "published")  # each is a JSON file in this folder


def weights_path(name: PathLike) -> PathLike:
    """The file of the weights that a user names: by one of the `SHIPPED` names, or by a path."""
    return Path(__file__).with_name(f"{name}.json") if name in SHIPPED else name


def require_weights(place: str, name: PathLike) -> None:
    """Refuse what is neither a shipped name nor like a file's, such as a misspelt name."""
    path = Path(str(name))
    if not (path.suffix or path.exists()):
        require(place, "set of weights", str(name), SHIPPED, " Or give the path of a JSON file.")


class Optimisation(Section):
    """How the weights are fitted.

    The paper's method is `adam` with these defaults and a `penalty` of 0. `lbfgs` uses `penalty`
    and ignores the options after it.
    """

    optimizer: Literal["lbfgs", "adam"] = "lbfgs"
    penalty: float = Field(default=1e-5, ge=0)
    epochs: PositiveInt = 400
    batch_size: PositiveInt = 128
    learning_rate: float = Field(default=1e-3, gt=0)
