"""The probes and controls of one setting."""

from metaprobe.analyses.controls.measures import Controls
from metaprobe.errors import Note
from metaprobe.models.stack import training_precision
from metaprobe.pipeline.job import Job


def probe_controls(job: Job) -> None:
    params, dataset = job.params, job.dataset()
    is_named = dataset.groups is not None
    controls = Controls(dataset, params["seeds"], params["seed"], job.device, named_groups=is_named)
    rows, logits, notes = controls.measure(
        job.vectors(),
        job.matrix(job.input("random")) if job.inputs["random"] else None,
        selectivity=params["selectivity"],
        description_length=params["description_length"],
    )
    reasons = {row["test"]: row["no_selectivity"] for row in rows if "no_selectivity" in row}
    for test, reason in reasons.items():
        job.notes.append(Note("no selectivity", f"on {test}, " * (test != "test") + reason))
    job.notes += notes
    assert logits is not None
    job.save_arrays("linear_probe", {"logits": logits}, classes=controls.dataset.classes)
    job.save_table("controls", rows, device=job.device, dtype=training_precision(job.device))
