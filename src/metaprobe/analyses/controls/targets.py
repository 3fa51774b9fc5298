"""The computation for each kind of target, for the notebook and the workflow alike."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from metaprobe.analyses.controls import sentences, summary
from metaprobe.analyses.controls.measures import Controls, Measured
from metaprobe.analyses.controls.values.measures import ValueControls
from metaprobe.analyses.controls.values.sentences import describe_values
from metaprobe.analyses.controls.values.summary import summarise_values
from metaprobe.foundation.settings import Layer
from metaprobe.report.findings import Finding


def controls_for(target: str) -> type[Controls]:
    return Controls if target == "classes" else ValueControls


def for_heads(controls: Controls) -> Controls:
    """A model has many heads, so each gets the linear probe alone."""
    return replace(controls, probes=("linear",))


def summarise(
    layers: Mapping[Layer, Measured], target: str, fpr: float, positive: Collection[str]
) -> summary.Summary:
    if target == "classes":
        return summary.summarise(layers, fpr, positive)
    return summarise_values(layers, target, fpr)


def has_classes(found: summary.Summary) -> bool:
    return "label" not in found.verdicts


def describe(found: summary.Summary) -> Iterator[Finding]:
    return sentences.describe(found) if has_classes(found) else describe_values(found)
