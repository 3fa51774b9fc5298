"""Where MetaProbe's weights come from, apart from the model so that a config loads quickly."""

from pathlib import Path
from typing import Literal

from pydantic import Field, PositiveInt

from metaprobe.artefacts import PathLike
from metaprobe.schema import Section

UNIVERSAL = Path(__file__).with_name("universal.json")  # the shipped weights


def weights_path(name: PathLike) -> PathLike:
    """The file of the weights that a user names: "universal", or a path."""
    return UNIVERSAL if name == "universal" else name


class Optimisation(Section):
    """`adam` with these defaults and no penalty is the paper's; `lbfgs` reads only `penalty`."""

    optimizer: Literal["lbfgs", "adam"] = "lbfgs"
    penalty: float = Field(default=1e-5, ge=0)
    epochs: PositiveInt = 400
    batch_size: PositiveInt = 128
    learning_rate: float = Field(default=1e-3, gt=0)
