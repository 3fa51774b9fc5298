"""Every analysis, in the order of the report's sections."""

from metaprobe.analyses import (
    ambiguity,
    audit,
    controls,
    datasets,
    geometry,
    interventions,
    metaprobe,
    patching,
    separability,
    test_sets,
)
from metaprobe.analyses.metaprobe import low_data, transfer, weights

ANALYSES = (
    controls.Plan,
    interventions.Plan,
    patching.Plan,
    test_sets.Plan,
    separability.Plan,
    geometry.Plan,
    audit.Plan,
    metaprobe.Plan,
    transfer.Plan,
    low_data.Plan,
    weights.Plan,
    ambiguity.Plan,
    datasets.Plan,
)
