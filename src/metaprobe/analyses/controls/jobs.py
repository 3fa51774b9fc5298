"""The controls of one task, and the probes of one of its settings."""

from dataclasses import replace

import pandas as pd

from metaprobe.analyses.controls import Options
from metaprobe.analyses.controls.measures import Controls
from metaprobe.analyses.controls.protocol import Protocol
from metaprobe.analyses.controls.task_controls import TaskControls
from metaprobe.data.preparation import prepare
from metaprobe.data.review import wild_values
from metaprobe.encoders.origins import of_stored_vectors
from metaprobe.foundation.errors import Note
from metaprobe.pipeline.job import Job
from metaprobe.report.places import at_place
from metaprobe.report.tables import places_in

ALIKE_TEXTS = "alike texts: "  # before a split's name, in the stored arrays


def fit_text_controls(job: Job) -> None:
    """It also stores which texts are alike, from which every layer's groups and folds follow."""
    examples = prepare(job.dataset())
    protocol = Protocol(examples, job.options(Options), job.params["seed"], "cpu")
    arrays, rest = TaskControls.fit(protocol).stored()
    arrays |= {ALIKE_TEXTS + split: sets for split, sets in examples.known_texts.items()}
    job.save_arrays("text_controls", arrays, **rest)


def probe_controls(job: Job) -> None:
    vectors, is_heads = job.vectors(), job.setting.site == "heads"
    dataset = job.dataset().with_inputs(vectors)
    stored = job.arrays("text_controls")
    known = {k.removeprefix(ALIKE_TEXTS): v for k, v in stored.items() if k.startswith(ALIKE_TEXTS)}
    examples = replace(prepare(dataset, [vectors]), known_texts=known)
    controls = Controls(
        Protocol(examples, job.options(Options), job.params["seed"], job.device),
        TaskControls.from_stored(stored, job.info("text_controls")),
    )
    trained = job.by_head(vectors)
    untrained = [job.by_head(job.matrix(path)) for path in job.inputs["random"]]
    results = {
        place: controls.measure(
            trained[k], untrained[0][k] if untrained else None, is_head=is_heads
        )
        for k, place in enumerate(places_in(job.setting, len(trained)))
    }
    methods = pd.concat(at_place(result.methods, place) for place, result in results.items())
    scores = pd.concat(at_place(result.scores, place) for place, result in results.items())
    first = next(iter(results.values()))
    job.notes += [*_selectivity_notes(first.methods), *first.notes]
    job.notes += wild_values(dataset, dataset.origins)
    origin = of_stored_vectors(job.loaded[job.input("vectors")], dataset)
    facts: dict = {"classes": dataset.classes, "target": dataset.target, "origin": origin}
    job.save_arrays(
        "linear_probe", first.probe.arrays if first.probe and not is_heads else {}, **facts
    )
    job.save_table("probe_scores", scores)
    job.save_table("controls", methods, device=job.device, dtype="float32")


def _selectivity_notes(methods: pd.DataFrame) -> list[Note]:
    reasons = methods.reindex(columns=["test", "no_selectivity"]).dropna().drop_duplicates("test")
    places = {test: "" if test == "test" else f" on {test}" for test in reasons.test}
    return [
        Note("no selectivity", f"selectivity could not be measured{places[test]}, because {reason}")
        for test, reason in reasons.itertuples(index=False)
    ]
