"""The one name, colour and marker of each method, by the key that the stored tables give it."""

from collections.abc import Mapping
from importlib.resources import files
from typing import Any, NamedTuple

import yaml

from metaprobe.learners.probes import all_probes


class Method(NamedTuple):
    """A method with no marker is drawn as a level line."""

    meaning: str
    name: str
    colour: str
    marker: str
    line: str

    @property
    def look(self) -> dict[str, Any]:
        """Arguments for matplotlib's `plot`. `style.legend` takes the name from `gid`."""
        return {"gid": self.name, "color": self.colour, "marker": self.marker, "ls": self.line}

    @property
    def marks(self) -> dict[str, Any]:
        """The same, with no line between the points."""
        return self.look | {"ls": ""}


_LEVELS = ["lexical", "tfidf", "characters", "length", "surface", "majority", "mean", "chance"]


_LISTED = yaml.safe_load((files(__package__) / "methods.yaml").read_text(encoding="utf-8"))
METHODS = {key: Method(meaning, *look) for key, (look, meaning) in _LISTED.items()}
for _probe in all_probes():
    METHODS[_probe.method] = Method(_probe.meaning, _probe.title, *_probe.look, "-")
    METHODS[_probe.untrained_method] = Method(
        "The same probe on the same model with random weights.",
        f"{_probe.title}, untrained model",
        *_probe.untrained_look,
        "--",
    )
    if not _probe.is_linear:
        _meaning = "The same probe on which words the example has. It uses no model."
        _title = f"{_probe.title}, words alone"
        METHODS[_probe.words_method] = Method(_meaning, _title, _probe.look[0], "", ":")
        _LEVELS.append(_probe.words_method)


def method_name(key: Any) -> Any:
    """Anything that is not a method's key, such as a missing value, is returned as it is."""
    return METHODS[key].name if key in METHODS else key


def levels(axes: Any, values: Mapping[str, float]) -> None:
    """Draw a horizontal line for each baseline among `values`."""
    for key in _LEVELS:
        if key in values:
            axes.axhline(values[key], lw=1, **METHODS[key].look)
