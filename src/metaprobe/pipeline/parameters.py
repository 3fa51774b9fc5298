"""Everything that can change each stage's result, and nothing else.

Snakemake reruns a job when these change. Devices, threads and limits therefore stay out.
"""

from collections.abc import Mapping
from typing import Any

from metaprobe.artefacts import read_stamp
from metaprobe.data.catalogue import TASKS
from metaprobe.data.mirror import departures
from metaprobe.models.grid import Training
from metaprobe.models.metaprobe.optimisation import Optimisation
from metaprobe.pipeline.plan import RANDOM, Study
from metaprobe.schema import Section

# Snakemake cannot see a change in the library. Raise a stage's number when its results change.
# If only some of them change, add a check to corrections.py instead.
VERSIONS = {
    "fetch_corpus": 1,
    "fetch_model": 1,
    "read_task": 1,
    "embed": 1,
    "pick_layer": 1,
    "ready_vectors": 1,
    "cluster": 1,
    "sample_points": 1,
    "train_ensemble": 1,
    "vote": 1,
    "extract_features": 1,
    "fit_baselines": 1,
    "train_metaprobe": 1,
    "transfer_paper": 1,
    "transfer_robust": 1,
    "evaluate": 2,
    "test_low_data": 1,
    "probe_controls": 2,
    "read_domains": 1,
    "embed_domains": 1,
    "probe_domains": 1,
    "list_results": 1,
    "tabulate": 2,
    "write_report": 2,
}

_MODEL_FILES = {"source", "revision", "trust_remote_code", "options", "weights"}


def parameters(study: Study, stage: str, wildcards: Mapping[str, str]) -> dict[str, Any]:
    return {"version": VERSIONS[stage], **_settings(study, stage, wildcards)}


def _settings(study: Study, stage: str, wildcards: Mapping[str, str]) -> dict[str, Any]:
    config = study.config
    seed = {"seed": config.seed}
    folds = {**seed, **config.ambiguity.model_dump(include={"folds", "repeats"})}
    match stage:
        case "fetch_corpus":
            return {"departures": departures(wildcards["corpus"])}
        case "fetch_model":
            return {"model": _dump(study.model(wildcards["model"]), _MODEL_FILES)}
        case "read_task" | "ready_vectors":
            domain = study.domain(study.domain_of(wildcards["task"]))
            return {**seed, "task": _dump(study.task(wildcards["task"])), "domain": _dump(domain)}
        case "embed" | "embed_domains":
            name = wildcards["model"]
            settings = {
                "model": _dump(study.model(name)),
                "random_seed": config.seed if name.endswith(RANDOM) else None,
            }
            if stage == "embed":
                return settings
            layers = study.ambiguity_layers(name)
            return {**settings, "layers": layers, "poolings": config.ambiguity.poolings}
        case "cluster":
            return {"solver": config.geometry.solver}
        case "sample_points":
            return {**seed, "points": study.n_points}
        case "train_ensemble":
            members = study.ensemble_shards[int(wildcards["shard"])]
            training = _dump(config.ensemble, set(Training.model_fields))
            return {
                **seed,
                "training": training,
                "members": [[list(m[0]), *m[1:]] for m in members],
            }
        case "extract_features":
            return {"k": config.metaprobe.k, "shards": study.feature_shards}
        case "train_metaprobe" | "transfer_paper":
            options = {**seed, "options": _dump(config.metaprobe, set(Optimisation.model_fields))}
            shared = {"points": config.metaprobe.transfer_points} if "transfer" in stage else {}
            return options | shared
        case "transfer_robust":
            corpora = {str(s): "+".join(study.corpora([s.task])) or s.task for s in study.sources}
            return {"points": config.metaprobe.transfer_points, "corpora": corpora}
        case "evaluate" if study.given_weights:
            # By content, because the shipped weights' path and date change with each installation.
            digest = read_stamp(study.given_weights[0]).digest
            return {**seed, "given": config.metaprobe.weights, "given_digest": digest}
        case "evaluate":
            return seed
        case "test_low_data":
            return {**seed, **config.low_data.model_dump(exclude={"tasks"})}
        case "probe_controls":
            return {**seed, **config.controls.model_dump()}
        case "read_domains":
            return {
                **seed,
                "domains": {d: _dump(study.domain(d)) for d in config.ambiguity.domains},
            }
        case "probe_domains":
            return folds
        case "list_results":
            tables = wildcards["tables"].split()
            return {"results": tables + [f"explanations/{s}" for s in study.settings("metaprobe")]}
        case "tabulate" if wildcards["family"] == "ambiguity":
            own = {*config.domains, *config.models} & {"hvg", "coco", "lava", "bert", "gpt2"}
            standard_run = not own and config.ambiguity.layers == "all"
            return {"family": "ambiguity", "standard": standard_run, **folds}
        case "tabulate":
            standard = [
                str(setting) for setting in study.settings() if _is_standard(study, *setting)
            ]
            return {"family": wildcards["family"], "standard": standard, **seed}
        case "write_report":
            limits = {"geometry": {"max_memory_gb", "max_overlapping"}}
            shown = config.model_dump(mode="json", exclude=limits, exclude_defaults=True)
            return {"config": {key: value for key, value in shown.items() if value != {}}}
    return {}


def _is_standard(study: Study, task: str, model: str, layer: int) -> bool:
    """Whether the setting's names mean what they mean in the papers."""
    own = task in study.config.tasks or model in study.config.models
    return (
        task in TASKS and bool(TASKS[task].corpus) and not own and layer == study.shape(model).depth
    )


def _dump(section: Section | None, keys: set[str] | None = None) -> dict[str, Any]:
    """Only what differs from the defaults, so that a release that adds a key reruns nothing.

    A release that changes a default must therefore raise the stage's version.
    """
    return (
        {}
        if section is None
        else section.model_dump(mode="json", include=keys, exclude_defaults=True)
    )
