"""The probes and controls of one setting."""

from pathlib import Path

import pandas as pd

from metaprobe.analyses.controls.measures import Measured
from metaprobe.analyses.controls.targets import controls_for, for_heads
from metaprobe.data.grouping import overlap_with_training, training_groups
from metaprobe.encoders.spec import ModelSpec
from metaprobe.foundation.artefacts import Stamp
from metaprobe.foundation.errors import Note
from metaprobe.foundation.origins import Origin
from metaprobe.foundation.schema import changed
from metaprobe.foundation.settings import site_of
from metaprobe.pipeline.job import Job


def probe_controls(job: Job) -> None:
    params, vectors = job.params, job.vectors()
    dataset = job.dataset().with_inputs(vectors)
    groups = training_groups(dataset)  # without the vectors, so that all layers have the same folds
    examples = dataset, groups, overlap_with_training(dataset, [vectors])
    controls = controls_for(dataset.target)(*examples, params["seeds"], params["seed"], job.device)
    random = job.matrix(job.input("random")) if job.inputs["random"] else None
    if site_of(job.setting.model) == "heads":
        controls, heads = for_heads(controls), job.by_head(vectors)
        untrained = [None] * len(heads) if random is None else job.by_head(random)
        pairs = zip(heads, untrained, strict=True)
        found = _joined(
            [controls.measure(*own, selectivity=False, description_length=False) for own in pairs]
        )
    else:
        extras = {name: params[name] for name in ("selectivity", "description_length")}
        found = controls.measure(vectors, random, **extras)
    if "no_selectivity" in found.methods:
        reasons = found.methods.groupby("test", sort=False).no_selectivity.first().dropna()
        for test, reason in reasons.items():
            where = "" if test == "test" else f" on {test}"
            detail = f"selectivity could not be measured{where}, because {reason}"
            job.notes.append(Note("no selectivity", detail))
    job.notes += found.notes
    origin = _origin(job.loaded[job.input("vectors")], job.setting.layer)
    facts: dict = {"classes": dataset.classes, "target": dataset.target, "origin": origin}
    job.save_arrays("linear_probe", found.probe.arrays if found.probe else {}, **facts)
    job.save_table("probe_scores", found.scores)
    job.save_table("controls", found.methods, device=job.device, dtype="float32")


def _joined(heads: list[Measured]) -> Measured:
    def stacked(tables: list[pd.DataFrame]) -> pd.DataFrame:
        return pd.concat([own.assign(head=k) for k, own in enumerate(tables)], ignore_index=True)

    methods, scores = [own.methods for own in heads], [own.scores for own in heads]
    return Measured(stacked(methods), stacked(scores), None, heads[0].notes)


def _origin(vectors: Stamp, layer: int) -> Origin:
    """The arguments with which `embed` gives these vectors. `config` has those that it lacks."""
    if "model" not in vectors.parameters:
        return {}
    spec = ModelSpec(**vectors.parameters["model"])
    source = spec.source or str(spec.weights)
    origin = {
        "model": str(Path(source).resolve()) if Path(source).exists() else source,
        "revision": vectors.info.get("revision"),
        "precision": vectors.info.get("dtype"),
        "max_length": spec.max_length,
        "site": vectors.parameters.get("site", "residual"),
        "layer": layer,
        "pooling": spec.sentence_pooling,
        "config": changed(spec, {"base", "options", "subword_pooling"}) or None,
    }
    known = {key: value for key, value in origin.items() if value is not None}
    return known | vectors.parameters.get("prompt", {})
