# Input functions that decide by content, and not by date, whether a stored result is out of date.
from snakemake.logging import logger

from metaprobe.pipeline.freshness import Freshness, Verdict

freshness = Freshness(study)


def checked(output, files, judge, *arguments):
    """A job's input `files`. If `judge` finds its stored `output` out of date, the job is forced."""
    verdict = judge(output, *arguments) if workflow.is_main_process else Verdict()
    if verdict.outdated and output not in workflow.dag.forcefiles:
        logger.warning(f"{output} will be made again, because {verdict.outdated}.")
        workflow.dag.forcefiles.add(output)
    # Snakemake would take braces in a name for a wildcard. Such a file is watched by `judge` alone.
    return [
        ancient(path) if path in verdict.only_newer else path
        for path in files
        if not {"{", "}"} & set(path)
    ]


def task_files(wildcards):
    files = study.files(tasks=[wildcards.task])
    return checked(EXAMPLES.format(**wildcards), files, freshness.examples, files, wildcards.task)


def model_files(wildcards):
    files = study.model(wildcards.model).local_files
    return checked(model_record(wildcards), files, freshness.model, wildcards.model)


def forward_pass(wildcards):
    task, model, layer = wildcards.task, wildcards.model, int(wildcards.layer)
    layers = "_".join(map(str, study.forward_pass(task, model, layer)))
    folder = f"{OUT}/passes/{task}/{model}/{layers}"
    return checked(folder, [folder], freshness.forward_pass, task, model, layer)


def domain_files(wildcards):
    files = study.files(domains=study.config.ambiguity.domains)
    return checked(SENTENCES, files, freshness.examples, files)


def domains_pass(wildcards):
    folder = f"{OUT}/ambiguity/embeddings/{wildcards.model}"
    return checked(folder, [folder], freshness.domains_pass, wildcards.model)


def vectors_behind(name):
    """The vectors from which a setting's predictions, stored as `name`, are made."""
    return lambda wildcards: checked(
        f"{SETTING}/{name}".format(**wildcards),
        [VECTORS.format(**wildcards)],
        freshness.predictions,
    )
