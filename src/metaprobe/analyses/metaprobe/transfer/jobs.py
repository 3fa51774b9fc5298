"""Learning MetaProbe's weights from the whole training group."""

import math
from pathlib import Path

from metaprobe.analyses.metaprobe.jobs import load_features
from metaprobe.analyses.metaprobe.transfer import Plan
from metaprobe.analyses.metaprobe.transfer.selection import Source, fit_robust
from metaprobe.geometry.features import feature_groups
from metaprobe.learners.metaprobe.optimisation import Optimisation
from metaprobe.learners.metaprobe.variants import variant_features
from metaprobe.learners.metaprobe.weights import VotedFeatures, fit_weights
from metaprobe.pipeline.job import Job

Voted = dict[str, VotedFeatures]  # by setting


def transfer_paper(job: Job) -> None:
    """The paper's form with all its features, and retrained without each group of them."""
    sampled, _, sources = _training_group(job)
    voted = list(sampled.values())
    names = variant_features("paper", k := voted[0].features.values.shape[1])
    choices = {"paper": names} | {
        f"without-{group}": names[: span.start] + names[span.stop :]
        for group, span in feature_groups(k).items()
    }
    options = Optimisation(**job.params["options"])
    for name, kept in choices.items():
        weights = fit_weights(voted, "paper", options, seed=job.params["seed"], names=kept)
        path = job.output("weights").with_name(f"{name}.json")
        weights.save(path, job.stamp("weights", f"transferred {name}", sources=sources))


def transfer_robust(job: Job) -> None:
    _, tests, sources = _training_group(job)
    corpora = job.params["corpora"]
    weights, penalty, steps = fit_robust([Source(corpora[s], test) for s, test in tests.items()])
    path = job.output("weights")
    config = Path(f"config/{job.config['study']}.yaml")  # where the shipped studies are
    command = f"snakemake {path} --cores all --configfile {config if config.exists() else 'CONFIG'}"
    info = {"sources": sources, "penalty": penalty, "selection": steps, "command": command}
    weights.save(path, job.stamp("weights", "transferred robust", **info))


def _training_group(job: Job) -> tuple[Voted, Voted, dict[str, dict]]:
    """Each setting's sampled points, its test vectors, and where its votes came from."""
    sampled, tests, sources, limit = {}, {}, {}, job.params["points"]
    for setting in Plan.among(job.study.analyses).sources:
        part, name = job.within(setting), str(setting)
        (blends, test), votes = load_features(part), part.arrays("votes")
        count = part.info("votes").get("n_test", len(test))  # less any further test sets
        every = slice(None, count, math.ceil(count / limit))
        sampled[name] = VotedFeatures(blends[:limit], votes["sampled"][:limit])
        tests[name] = VotedFeatures(test[every], votes["test"][every])
        stamp = part.loaded[part.input("votes")]
        sources[name] = {"members": len(stamp.info["members"]), "votes": stamp.digest}
    return sampled, tests, sources
