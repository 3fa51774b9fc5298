"""Training one shard of an ensemble, and counting the votes of them all."""

import numpy as np

from metaprobe.learners.grid import Member, Training
from metaprobe.learners.metaprobe.sampling import Blends
from metaprobe.learners.trained_ensemble import TrainedEnsemble, count_votes
from metaprobe.pipeline.job import Job


def train_ensemble(job: Job) -> None:
    dataset, vectors = job.dataset(), job.vectors()
    ensemble = TrainedEnsemble.train(
        [Member(tuple(hidden), *rest) for hidden, *rest in job.params["members"]],
        vectors[dataset.train],
        dataset.codes[dataset.train],
        Training(**job.params["training"]),
        seed=job.params["seed"],
        device=job.device,
    )
    arrays, facts = ensemble.state()
    job.save_arrays("members", arrays, job.wildcards["shard"], device=job.device, **facts)


def vote(job: Job) -> None:
    dataset, vectors = job.dataset(), job.vectors()
    points = np.r_[Blends(**job.arrays("points")).points(vectors), vectors[dataset.tested]]
    n_sampled, gold = job.info("points")["count"], dataset.codes[dataset.test]
    predictions, members = [], []
    for path in job.inputs["members"]:
        ensemble = TrainedEnsemble.from_state(job.arrays("members", path), job.loaded[path].info)
        own = [codes.astype(np.int32) for codes in ensemble.predictions(points, job.device)]
        predictions += own
        members += [
            {
                "architecture": member.architecture,
                "replicate": member.replicate,
                "accuracy": float((codes[n_sampled:][: len(gold)] == gold).mean()),
                "seconds": ensemble.seconds[number],
            }
            | ({"epochs": ensemble.epochs[number]} if ensemble.epochs else {})
            for number, (member, codes) in enumerate(zip(ensemble.members, own, strict=True))
        ]
    by_member = np.array(predictions)
    sampled, test = np.split(count_votes(by_member, len(dataset.classes)), [n_sampled])
    arrays = {"sampled": sampled, "test": test, "test_by_member": by_member[:, n_sampled:]}
    job.save_arrays("votes", arrays, classes=dataset.classes, members=members, n_test=len(gold))
