import atexit
import os
import re
import sys
import time
from pathlib import Path

from snakemake.exceptions import WorkflowError

import metaprobe
from metaprobe.errors import InputError
from metaprobe.pipeline.runner import failures
from metaprobe.pipeline.settings import READY
from metaprobe.pipeline.study import Study
from metaprobe.pipeline.yaml_check import check_yaml
from metaprobe.schema import NAME

try:
    for path in workflow.configfiles if workflow.is_main_process else []:
        check_yaml(Path(path))
    study = Study(config, may_use_gpus=workflow.global_resources.get("gpu").value != 0)
except InputError as error:
    raise WorkflowError(f"The config is not valid.\n{error}") from None

# Read by a job that finds no GPU, and by envs/metaprobe.post-deploy.sh.
if "gpu" in workflow.resource_settings.resources:
    os.environ.update(METAPROBE_GPUS="granted")
os.environ.update(METAPROBE_LIBRARY=str(Path(metaprobe.__file__).parents[1]))

STARTED = time.time()
OUT = study.folder
SETTING = f"{OUT}/settings/{{task}}/{{model}}/{{layer}}"
EXAMPLES = f"{OUT}/tasks/{{task}}/examples.parquet"
VECTORS = f"{SETTING}/vectors.npy"
SENTENCES = f"{OUT}/ambiguity/sentences.parquet"
REPORT = f"{OUT}/report.html"
FINDINGS = f"{OUT}/findings.txt"


WILDCARDS = {
    "task": NAME,
    "corpus": NAME,
    "model": rf"{NAME}(\+random)?",
    "layer": r"\d+",
    "layers": r"[\d_]+",
    "shard": r"\d+",
    "pooling": "[a-z]+",
}


wildcard_constraints:
    **WILDCARDS,


def task_files(wildcards):
    return study.files(tasks=[wildcards.task])


def model_files(wildcards):
    return study.model(wildcards.model).local_files


def pooling_files(wildcards):
    return study.model(wildcards.model).pooling_files


def forward_pass(wildcards):
    task, model, layer = wildcards.task, wildcards.model, int(wildcards.layer)
    layers = "_".join(map(str, study.forward_pass(task, model, layer)))
    return f"{OUT}/passes/{task}/{model}/{layers}"


def task_corpora(wildcards):
    return study.corpus_folders(tasks=[wildcards.task])


def model_record(wildcards):
    return study.record(wildcards.model)


def random_vectors(wildcards):
    untrained = study.analyses["controls"].untrained(wildcards.model)
    return [VECTORS.format(task=wildcards.task, model=m, layer=wildcards.layer) for m in untrained]


def transferred_weights(name):
    """These weights are an input only for the settings of the test group."""
    plan = study.analyses["transfer"]
    return lambda wildcards: (
        plan.weights(name)
        if (wildcards.task, wildcards.model, int(wildcards.layer)) in plan.tested
        else []
    )
