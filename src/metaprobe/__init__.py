"""See how a representation lays out a task.

The names in `__all__` are the public interface; every submodule is internal. They load on first
use, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from metaprobe.encoders.extraction import embed
    from metaprobe.errors import InputError
    from metaprobe.geometry.directprobe import DirectProbe
    from metaprobe.geometry.features import geometric_features
    from metaprobe.models.ensemble import ClassifierEnsemble
    from metaprobe.models.metaprobe.estimator import MetaProbe
    from metaprobe.report.results import load_results

__version__ = "0.2.0"
__all__ = [
    "ClassifierEnsemble",
    "DirectProbe",
    "InputError",
    "MetaProbe",
    "embed",
    "geometric_features",
    "load_results",
]

_MODULES = {
    "ClassifierEnsemble": "models.ensemble",
    "DirectProbe": "geometry.directprobe",
    "InputError": "errors",
    "MetaProbe": "models.metaprobe.estimator",
    "embed": "encoders.extraction",
    "geometric_features": "geometry.features",
    "load_results": "report.results",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'metaprobe' has no attribute {name!r}")
    return getattr(import_module(f"metaprobe.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
