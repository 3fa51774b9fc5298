"""Learning MetaProbe's weights: from one setting, or from the whole training group."""

from pathlib import Path

from metaprobe.experiments.transfer import Source, fit_robust
from metaprobe.geometry.features import feature_groups
from metaprobe.models.metaprobe.optimisation import Optimisation
from metaprobe.models.metaprobe.weights import VotedFeatures, fit_weights
from metaprobe.stages.geometry import load_features
from metaprobe.stages.job import Job


def train_metaprobe(job: Job) -> None:
    sampled, _ = _lessons(job)
    options = Optimisation(**job.params["options"])
    for variant in ("paper", "robust"):
        weights = fit_weights([sampled], variant, options, seed=job.params["seed"])
        weights.save(job.output(variant), job.stamp("weights", variant))


def transfer_paper(job: Job) -> None:
    """The paper's form with all its features, and retrained without each group of them."""
    lessons, sources = _training_group(job)
    sampled = [lesson for lesson, _ in lessons.values()]
    names, k = sampled[0][0].names, sampled[0][0].values.shape[1]
    choices = {"paper": names} | {
        f"without-{group}": names[: span.start] + names[span.stop :]
        for group, span in feature_groups(k).items()
    }
    options = Optimisation(**job.params["options"])
    for name, kept in choices.items():
        weights = fit_weights(sampled, "paper", options, seed=job.params["seed"], names=kept)
        path = job.output("weights").with_name(f"{name}.json")
        weights.save(path, job.stamp("weights", f"transferred {name}", sources=sources))


def transfer_robust(job: Job) -> None:
    lessons, sources = _training_group(job)
    corpora = job.params["corpora"]
    weights, penalty, steps = fit_robust(
        [Source(corpora[s], test) for s, (_, test) in lessons.items()]
    )
    path = job.output("weights")
    config = Path(f"config/{path.parts[-3]}.yaml")  # where the shipped studies are
    command = f"snakemake {path} --cores all --configfile {config if config.exists() else 'CONFIG'}"
    info = {"sources": sources, "penalty": penalty, "selection": steps, "command": command}
    weights.save(path, job.stamp("weights", "transferred robust", **info))


def _lessons(job: Job, limit: int | None = None) -> tuple[VotedFeatures, VotedFeatures]:
    """The ensemble's votes on the sampled points and on the test vectors."""
    (sampled, test), votes = load_features(job), job.arrays("votes")
    every = slice(None, None, -(-len(test) // limit) if limit else 1)
    return VotedFeatures(sampled[:limit], votes["sampled"][:limit]), VotedFeatures(
        test[every], votes["test"][every]
    )


def _training_group(
    job: Job,
) -> tuple[dict[str, tuple[VotedFeatures, VotedFeatures]], dict[str, dict]]:
    """Each setting's lessons, and the provenance of its votes."""
    lessons, sources = {}, {}
    for setting in job.settings("votes"):
        part = job.within(setting)
        lessons[setting] = _lessons(part, job.params["points"])
        stamp = part.loaded[part.input("votes")]
        sources[setting] = {"members": len(stamp.info["members"]), "votes": stamp.digest}
    return lessons, sources
