# What the rules share. A rule's `stage` is the library's plan for it, which has the same name. It
# gives the job's parameters, and estimates its threads, memory and runtime from the size of its work.
# Only the rules that state `gpu` ask for one, and they ask for one node so that two GPUs are together.
import atexit
import os
import sys
import time
from pathlib import Path

import metaprobe
from metaprobe.analyses.registry import ANALYSES
from metaprobe.foundation.places import READY, Place
from metaprobe.foundation.schema import NAME
from metaprobe.foundation.settings import Setting
from metaprobe.migrations.upgrade import Upgrade
from metaprobe.pipeline.runner import failures

adapter = Adapter(workflow, config, ANALYSES, Upgrade)
study, stage = adapter.study, adapter.stage

# The jobs inherit these. envs/metaprobe.post-deploy.sh reads the first.
os.environ.update(METAPROBE_LIBRARY=str(Path(metaprobe.__file__).parents[1]), PYTHONUTF8="1")

STARTED = time.time()
SCRIPT, ENVIRONMENT = "../workflow/scripts/run_stage.py", "../envs/metaprobe.yaml"
OUT = study.folder
LOGS, BENCHMARKS = f"{OUT}/logs", f"{OUT}/benchmarks"
EACH = "{task}/{model}/{layer}"
SHARD = "{task}/{model}/{layers}/{shard}-of-{shards}"
MODEL = rf"{NAME}(\+attention|\+mlp|\+heads)?(\+random)?"
SETTING = f"{OUT}/settings/{EACH}"
EXAMPLES = f"{OUT}/tasks/{{task}}/examples.parquet"
TEXT_CONTROLS = f"{OUT}/tasks/{{task}}/text_controls.safetensors"
VECTORS = f"{SETTING}/vectors.npy"
SENTENCES = f"{OUT}/ambiguity/sentences.parquet"
REPORT = f"{OUT}/report.html"
FINDINGS = f"{OUT}/findings.txt"


wildcard_constraints:
    task=NAME,
    corpus=NAME,
    model=MODEL,
    layer=r"\d+",
    layers=r"[\d_]+",
    shard=r"\d+",
    shards=r"\d+",
    pooling="[a-z]+",


# On a cluster, the small jobs of a rule with a `group` share a submission for each task and model.
# With `in_turn`, they run one after another, so it asks for one CPU and their summed runtime.
resource_scopes:
    in_turn="local",


def model_of(wildcards):
    return Place.from_folder(wildcards.model).model


def setting_of(wildcards):
    return Setting(wildcards.task, Place.from_folder(wildcards.model, int(wildcards.layer)))


def task_files(wildcards):
    return study.files(tasks=[wildcards.task])


def model_files(wildcards):
    return study.model(model_of(wildcards)).local_files


def pooling_files(wildcards):
    return study.model(model_of(wildcards)).pooling_files


def forward_pass(wildcards):
    layers = "_".join(map(str, study.forward_pass(setting_of(wildcards))))
    return f"{OUT}/passes/{wildcards.task}/{wildcards.model}/{layers}"


def shard_files(wildcards):
    return adapter.passes.shard_files(vars(wildcards))


def task_corpora(wildcards):
    return study.corpus_folders(tasks=[wildcards.task])


def model_record(wildcards):
    return study.record(model_of(wildcards))


def random_vectors(wildcards):
    twin = study.analyses["controls"].untrained_twin(setting_of(wildcards))
    return study.paths(twin, "vectors.npy")


def transferred_weights(name):
    """These weights are an input only for the settings of the test group."""
    plan = study.analyses["transfer"]
    return lambda wildcards: plan.weights(name) if setting_of(wildcards) in plan.tested else []
