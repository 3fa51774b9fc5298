"""The one name, colour and marker of each method, by the key that the stored tables give it."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class Method(NamedTuple):
    """A method with no marker is drawn as a level line."""

    name: str
    meaning: str
    colour: str = "#555555"
    marker: str = ""
    line: str = "-"

    @property
    def look(self) -> dict[str, Any]:
        """Arguments for matplotlib's `plot`. `style.legend` takes the name from `gid`."""
        return {"gid": self.name, "color": self.colour, "marker": self.marker, "ls": self.line}

    @property
    def marks(self) -> dict[str, Any]:
        """The same, with no line between the points."""
        return self.look | {"ls": ""}


_LEVELS = ("lexical", "tfidf", "characters", "length", "surface", "majority", "chance")
_LEARNED = "with weights learned from this setting's own ensemble."
_TRANSFERRED = "with weights learned from the ensembles of the training group."
_PAPER = "MetaProbe with the 60 features of its paper,"
_ROBUST = "MetaProbe with a few features that do not depend on the scale or the number of labels,"
_UNTRAINED = "The same probe on the same model with random weights."
_WORDS = Method(
    "words alone",
    "Logistic regression on the TF-IDF of the example's words. It uses no model.",
    line="--",
)

METHODS = {
    "soft": Method(
        "MetaProbe (soft weights)",
        "MetaProbe with its shipped weights for soft margins, which examples may intrude on. They "
        "were developed on other tasks, among them TREC, CoNLL04, SciERC and the supersenses, so "
        "those are no test of them.",
        "#D55E00",
        "o",
    ),
    "own_paper": Method("MetaProbe (paper form)", f"{_PAPER} {_LEARNED}", "#0072B2", "s"),
    "own_robust": Method("MetaProbe (robust form)", f"{_ROBUST} {_LEARNED}", "#009E73", "^"),
    "transferred_paper": Method(
        "MetaProbe (paper form, transferred)", f"{_PAPER} {_TRANSFERRED}", "#56B4E9", "p"
    ),
    "transferred_robust": Method(
        "MetaProbe (robust form, transferred)", f"{_ROBUST} {_TRANSFERRED}", "#7FBF3F", "v"
    ),
    "transferred_published": Method(
        "MetaProbe (published weights)",
        "MetaProbe with the ten weights that its paper publishes.",
        "#7B3294",
        "P",
    ),
    "given": Method(
        "MetaProbe (given weights)",
        "MetaProbe with the weights that the study's config names.",
        "#8C510A",
        "X",
    ),
    **{
        f"transferred_without-{group}": Method(
            f"MetaProbe (transferred, no {group} features)",
            f"The transferred paper form, trained again without the features of {about}.",
            colour,
            marker,
        )
        for group, about, colour, marker in (
            ("cluster-only", "a cluster's size, spread and place", "#9ECAE1", "1"),
            ("distance", "the example's distance from the clusters", "#4292C6", "2"),
            ("merging", "how margins would change if the example joined a cluster", "#08306B", "3"),
        )
    },
    "published_metaprobe": Method(
        "MetaProbe (the paper's figure)",
        "The accuracy that MetaProbe's paper reports for this task and model.",
        "#999999",
        "*",
    ),
    "logistic_regression": Method(
        "logistic regression",
        "scikit-learn's, with its default penalty, on standardised vectors.",
        "#222222",
        "D",
    ),
    "nearest_hull": Method(
        "nearest hull",
        "The label of the cluster whose convex hull is nearest to the example.",
        "#E69F00",
        "h",
    ),
    "nearest_neighbour": Method(
        "nearest neighbour", "The label of the nearest training example.", "#CC79A7", "<"
    ),
    "hull_softmax": Method(
        "hull softmax",
        "A distribution in which a label's share falls with the distance to its nearest hull.",
        "#B8A000",
        ">",
    ),
    "ensemble_mean": Method(
        "ensemble (mean member)", "The mean over the ensemble's classifiers.", "#6B7FD7", "d"
    ),
    "ensemble_majority": Method(
        "ensemble (majority)", "The label that most of the ensemble votes for.", "#3F4FA0", "d"
    ),
    "linear": Method(
        "linear probe",
        "Logistic regression whose penalty and calibration come from cross-validation.",
        "#332288",
        "o",
    ),
    "mlp": Method("MLP probe", "A network with one hidden layer of 100 units.", "#AA4499", "s"),
    "linear, random model": Method(
        "linear probe, untrained model", _UNTRAINED, "#88CCEE", "v", "--"
    ),
    "mlp, random model": Method("MLP probe, untrained model", _UNTRAINED, "#DDAA33", "^", "--"),
    "random_model": Method("untrained model", _UNTRAINED, "#88AACC", line=":"),
    "lexical": _WORDS,
    "tfidf": _WORDS,
    "characters": Method(
        "characters alone",
        "Logistic regression on the TF-IDF of the example's runs of 2 to 4 characters. It uses no "
        "model.",
        "#8C510A",
        line="--",
    ),
    "length": Method(
        "length alone",
        "Logistic regression on the example's numbers of words and characters, and on the places "
        "of its targets.",
        "#1B7837",
        line="-.",
    ),
    "surface": Method(
        "surface features",
        "Logistic regression on a sentence's length, case and final punctuation.",
        line="-.",
    ),
    "majority": Method(
        "commonest label", "Always answering with the commonest training label.", line=":"
    ),
    "chance": Method("chance", "What guessing, or random labels, would give.", "#999999", line=":"),
}


def method_name(key: Any) -> Any:
    """Anything that is not a method's key, such as a missing value, is returned as it is."""
    return METHODS[key].name if key in METHODS else key


def levels(axes: Any, values: Mapping[str, float]) -> None:
    """Draw a horizontal line for each baseline among `values`."""
    for key in _LEVELS:
        if key in values:
            axes.axhline(values[key], lw=1, **METHODS[key].look)
