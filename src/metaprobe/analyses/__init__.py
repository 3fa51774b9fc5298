"""The analyses that a study can run. Each has a folder here, and may have a file in rules/."""

from importlib import import_module

from metaprobe.pipeline.analysis import Analysis

# In the order of the report's sections.
NAMES = [
    "separability",
    "geometry",
    "metaprobe",
    "transfer",
    "low_data",
    "weights",
    "controls",
    "test_sets",
    "audit",
    "ambiguity",
    "datasets",
]


def registered() -> dict[str, type[Analysis]]:
    return {name: import_module(f"{__name__}.{name}").Plan for name in NAMES}
