# The stamps of the results decide what runs again. Dates and Snakemake's own records do not.
from functools import cache

from snakemake.logging import logger

from metaprobe.pipeline.graph import Graph
from metaprobe.pipeline.reruns import Reruns


def is_forced(path):
    dag = workflow.dag
    return path in dag.forcefiles or any(rule.is_producer(path) for rule in dag.forcerules)


graph = Graph(study)
reruns = Reruns(graph, is_forced)


@cache
def record_plan_once():
    """This cannot wait for `onstart`, which Snakemake skips when there is nothing to be done."""
    if workflow.executor_plugin is not None and not workflow.dryrun:
        reruns.record_plan()


def forcing_if_outdated(name):
    """An input function that gives no files. It forces a job whose stored result is out of date."""

    def force(wildcards):
        if workflow.is_main_process:
            record_plan_once()
            if reruns.must_force(step := graph.step(name, wildcards)):
                workflow.dag.forcefiles.add(f"{OUT}/{step.outputs[0]}")
                if explanation := reruns.explanation(step, in_full=workflow.dryrun):
                    logger.warning(explanation)
        return []

    return force


def ignoring_dates(name, role):
    """An input function for one role of a rule's files. Those that will not change are `ancient`."""

    def flagged(path):
        return ancient(path) if workflow.is_main_process and reruns.stays(path) else path

    def files(wildcards):
        paths = graph.inputs(name, wildcards)[role]
        if isinstance(paths, str):
            return flagged(paths)
        # Snakemake would take braces in a name for a wildcard. The stamps still watch such a file.
        return [flagged(path) for path in paths if not {"{", "}"} & set(path)]

    return files
