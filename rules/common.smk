import os
import sys
import time
from pathlib import Path

from snakemake.exceptions import WorkflowError

import metaprobe
from metaprobe.errors import InputError
from metaprobe.stages.runner import failures
from metaprobe.pipeline.config import NAME
from metaprobe.pipeline.parameters import parameters
from metaprobe.pipeline.plan import RANDOM, READY, Study
from metaprobe.pipeline.resources import estimate
from metaprobe.pipeline.yaml_check import check_yaml

try:
    for path in workflow.configfiles if workflow.is_main_process else []:
        check_yaml(Path(path))
    study = Study(config)
except InputError as error:
    raise WorkflowError(f"The config is not valid.\n{error}") from None

# Read by a job that finds no GPU, and by envs/metaprobe.post-deploy.sh.
if "gpu" in workflow.resource_settings.resources:
    os.environ.update(METAPROBE_GPUS="granted")
os.environ.update(METAPROBE_LIBRARY=str(Path(metaprobe.__file__).parents[1]))

STARTED = time.time()
OUT = study.folder
ENV = "../envs/metaprobe.yaml"
KEY = "{task}/{model}/{layer}"
SETTING = f"{OUT}/settings/{KEY}"
EXAMPLES = f"{OUT}/tasks/{{task}}/examples.parquet"
VECTORS = f"{SETTING}/vectors.npy"
FEATURES = [f"{SETTING}/features/{shard}.safetensors" for shard in range(study.feature_shards)]
MEMBERS = [f"{SETTING}/members/{i}.safetensors" for i in range(len(study.ensemble_shards))]
VOTES = f"{SETTING}/votes.safetensors"
OWN = [f"{SETTING}/weights/{variant}.json" for variant in ("paper", "robust")]
TRANSFERRED = [f"{OUT}/transfer/{variant}.json" for variant in ("paper", "robust")]
ABLATED = [f"{OUT}/transfer/without-{g}.json" for g in ("cluster-only", "distance", "merging")]
SENTENCES = f"{OUT}/ambiguity/sentences.parquet"
CONTENTS = f"{OUT}/contents.json"
USES_GPUS = workflow.global_resources.get("gpu").value != 0
REPORT = f"{OUT}/report.html"


wildcard_constraints:
    task=NAME,
    corpus=NAME,
    model=rf"{NAME}(\+random)?",
    layer=r"\d+",
    layers=r"[\d_]+",
    shard=r"\d+",
    pooling="[a-z]+",


def settings(stage, **fixed):
    return lambda wildcards: parameters(study, stage, {**dict(wildcards.items()), **fixed})


def work(stage, wildcards):
    return estimate(study, stage, dict(wildcards.items()), USES_GPUS)


def threads_for(stage):
    return lambda wildcards: work(stage, wildcards).threads


def memory(stage):
    return lambda wildcards, input, attempt: work(stage, wildcards).mem_mb(attempt)


def minutes(stage):
    return lambda wildcards, input, attempt: work(stage, wildcards).runtime(attempt)


def each(patterns, chosen):
    """The files of these patterns for each of the chosen settings."""
    patterns = [patterns] if isinstance(patterns, str) else patterns
    files = (pattern.format(**setting._asdict()) for setting in chosen for pattern in patterns)
    return list(dict.fromkeys(files))


def corpus_folders(**users):
    return [f"{OUT}/corpora/{corpus}" for corpus in study.corpora(**users)]


def task_corpora(wildcards):
    return corpus_folders(tasks=[wildcards.task])


def model_record(wildcards):
    return f"{OUT}/models/{wildcards.model.removesuffix(RANDOM)}.json"


def random_vectors(wildcards):
    wanted = study.config.controls.random_model and wildcards.model != READY
    return [VECTORS.replace("{model}", f"{{model}}{RANDOM}")] if wanted else []


def transferred_weights(wildcards):
    setting = (wildcards.task, wildcards.model, int(wildcards.layer))
    return TRANSFERRED + ABLATED if setting in study.targets else []


def stored_members(path):
    return path if study.config.ensemble.keep_members else temp(path)
