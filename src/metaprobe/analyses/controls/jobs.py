"""The probes and controls of one setting."""

from metaprobe.analyses.controls.measures import Controls
from metaprobe.data.grouping import overlap_with_training, training_groups
from metaprobe.foundation.errors import Note
from metaprobe.pipeline.job import Job


def probe_controls(job: Job) -> None:
    params, vectors = job.params, job.vectors()
    dataset = job.dataset().with_inputs(vectors)
    groups = training_groups(dataset)  # without the vectors, so that all layers have the same folds
    overlap = overlap_with_training(dataset, [vectors])
    controls = Controls(dataset, groups, overlap, params["seeds"], params["seed"], job.device)
    found = controls.measure(
        vectors,
        job.matrix(job.input("random")) if job.inputs["random"] else None,
        selectivity=params["selectivity"],
        description_length=params["description_length"],
    )
    if "no_selectivity" in found.methods:
        reasons = found.methods.groupby("test", sort=False).no_selectivity.first().dropna()
        for test, reason in reasons.items():
            detail = reason if test == "test" else f"on {test}, {reason}"
            job.notes.append(Note("no selectivity", detail))
    job.notes += found.notes
    assert found.logits is not None
    job.save_arrays("linear_probe", {"logits": found.logits}, classes=dataset.classes)
    job.save_table("probe_scores", found.scores)
    job.save_table("controls", found.methods, device=job.device, dtype="float32")
