from .analyses.controls.notebook import probe_layers as probe_layers
from .analyses.interventions.notebook import intervene as intervene
from .analyses.interventions.steering import steer as steer
from .analyses.patching.notebook import patch as patch
from .analyses.separability.notebook import separability as separability
from .encoders.notebook import embed as embed
from .foundation.errors import InputError as InputError
from .learners.directprobe import DirectProbe as DirectProbe
from .learners.directprobe import geometric_features as geometric_features
from .learners.ensemble import ClassifierEnsemble as ClassifierEnsemble
from .learners.linear_probe import LinearProbe as LinearProbe
from .learners.metaprobe.estimator import MetaProbe as MetaProbe
from .learners.suspects import suspect_labels as suspect_labels
from .opening.results import load_results as load_results
from .opening.setting import load_setting as load_setting

__version__: str
