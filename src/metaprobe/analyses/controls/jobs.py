"""The probes and controls of one setting."""

from metaprobe.analyses.controls.measures import Controls
from metaprobe.errors import Note
from metaprobe.models.stack import training_precision
from metaprobe.pipeline.job import Job

BELOW_CHANCE = (
    "the words alone do worse than chance, as when a test sentence has a near copy with another "
    "label in training. That misleads the probes too. Give a `test` file with whole sets of copies"
)


def probe_controls(job: Job) -> None:
    params = job.params
    controls = Controls(job.dataset(), params["seeds"], params["seed"], job.device)
    rows = controls.measure(
        job.vectors(),
        job.matrix(job.input("random")) if job.inputs["random"] else None,
        selectivity=params["selectivity"],
        description_length=params["description_length"],
    )
    reasons = dict.fromkeys(row["no_selectivity"] for row in rows if "no_selectivity" in row)
    job.notes += [Note("no selectivity", reason) for reason in reasons]
    chance = 1 / len(controls.dataset.classes)
    if any(row["method"] == "lexical" and row["accuracy_high"] < chance for row in rows):
        job.notes.append(Note("control below chance", BELOW_CHANCE))
    job.save_table("controls", rows, device=job.device, dtype=training_precision(job.device))
