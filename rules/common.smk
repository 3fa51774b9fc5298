import os
from pathlib import Path

from snakemake.exceptions import WorkflowError

import metaprobe
from metaprobe.errors import InputError
from metaprobe.report.catalogue import TABLES, families
from metaprobe.study.config import NAME
from metaprobe.study.parameters import parameters
from metaprobe.study.plan import RANDOM, READY, Study
from metaprobe.study.resources import estimate

try:
    study = Study(config)
except InputError as error:
    raise WorkflowError(f"The config is not valid.\n{error}") from None

# Read by a job that finds no GPU, and by envs/metaprobe.post-deploy.sh.
if "gpu" in workflow.resource_settings.resources:
    os.environ["METAPROBE_GPUS"] = "granted"
os.environ["METAPROBE_LIBRARY"] = str(Path(metaprobe.__file__).parents[1])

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
    return estimate(study, stage, dict(wildcards.items()))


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


def task_files(wildcards):
    return study.files(tasks=[wildcards.task])


def model_files(wildcards):
    return study.model(wildcards.model).local_files


def model_record(wildcards):
    return f"{OUT}/models/{wildcards.model.removesuffix(RANDOM)}.json"


def forward_pass(wildcards):
    layers = study.forward_pass(wildcards.task, wildcards.model, int(wildcards.layer))
    return f"{OUT}/passes/{wildcards.task}/{wildcards.model}/{'_'.join(map(str, layers))}"


def random_vectors(wildcards):
    wanted = study.config.controls.random_model and wildcards.model != READY
    return [VECTORS.replace("{model}", "{model}" + RANDOM)] if wanted else []


def transferred_weights(wildcards):
    setting = (wildcards.task, wildcards.model, int(wildcards.layer))
    return TRANSFERRED + ABLATED if setting in study.targets else []


def stored_members(path):
    return path if study.config.ensemble.keep_members else temp(path)


def table_files(names, suffixes=(".tsv", ".tex", ".parquet")):
    return [f"{OUT}/tables/{name}{suffix}" for name in names for suffix in suffixes]


def table_inputs(family):
    geometry, scored = study.settings("geometry"), study.settings("metaprobe")
    ambiguity = study.config.ambiguity
    sentences = [SENTENCES] if ambiguity.domains else []
    return {
        "data": {"examples": each(EXAMPLES, study.settings())},
        "geometry": {"clusters": each(f"{SETTING}/clusters.safetensors", geometry)},
        "accuracy": {"scores": each(f"{SETTING}/scores.parquet", scored)},
        "ensemble": {"votes": each(VOTES, study.trained)},
        "weights": {
            "own": each(OWN, study.trained),
            "transferred": TRANSFERRED if study.sources else [],
        },
        "transfer": {
            "scores": each(f"{SETTING}/scores.parquet", study.targets),
            "robust": TRANSFERRED[1],
        },
        "low_data": {"low_data": each(f"{SETTING}/low_data.parquet", study.low_data)},
        "controls": {"controls": each(f"{SETTING}/controls.parquet", study.settings("controls"))},
        "ambiguity": {
            "examples": sentences,
            "log_odds": [
                f"{OUT}/ambiguity/probes/{model}/{pooling}.safetensors"
                for model in study.ambiguity_models
                for pooling in ambiguity.poolings
            ],
        },
        "warnings": {
            "examples": each(EXAMPLES, study.settings()) + sentences,
            "vectors": each(f"{SETTING}/vectors.json", study.settings()),
            "passes": [f"{OUT}/ambiguity/embeddings/{m}" for m in ambiguity.models if sentences],
            "results": each(f"{SETTING}/clusters.safetensors", geometry)
            + each([*FEATURES, f"{SETTING}/baselines.safetensors"], scored),
        },
    }[family]


def experiment(*names):
    """The tables of an experiment, if the study has what it needs."""
    made = {name for family in families(study) for name in TABLES[family]}
    return table_files(name for name in names if name in made)


TARGETS = {
    "downloads": corpus_folders(tasks=study.tasks, domains=study.config.ambiguity.domains)
    + [f"{OUT}/models/{model}.json" for model in study.models],
    "examples": each(EXAMPLES, study.settings()),
    "embeddings": each(VECTORS, study.settings()),
    "clusters": each(f"{SETTING}/clusters.safetensors", study.settings("geometry")),
    "points": each(f"{SETTING}/points.safetensors", study.trained),
    "ensembles": each(MEMBERS, study.trained),
    "distributions": each(VOTES, study.trained),
    "features": each(FEATURES, study.settings("metaprobe")),
    "weights": each(OWN, study.trained) + (TRANSFERRED if study.sources else []),
    "baselines": each(f"{SETTING}/baselines.safetensors", study.settings("metaprobe")),
    "evaluation": each(f"{SETTING}/scores.parquet", study.settings("metaprobe")),
    "geometry": experiment("geometry", "label_distances"),
    "accuracy": experiment("accuracy", "distributions"),
    "transfer": experiment("transfer", "robust_selection"),
    "ablation": experiment("ablation"),
    "statistics": experiment("datasets", "ensemble", "members"),
    "correlations": experiment("weight_correlations"),
    "largest_weights": experiment("largest_weights"),
    "low_data": experiment("low_data"),
    "controls": experiment("controls"),
    "ambiguity": experiment(*TABLES["ambiguity"]),
    "tables": experiment(*(name for names in TABLES.values() for name in names)),
    "report": [REPORT],
}
