"""The config's schema, and a checked study, with all the analyses."""

from functools import partial

from metaprobe.analyses.registry import ANALYSES
from metaprobe.pipeline.config import config_schema
from metaprobe.pipeline.study import Study

Config = config_schema(*ANALYSES)
checked = partial(Study, analyses=ANALYSES)
