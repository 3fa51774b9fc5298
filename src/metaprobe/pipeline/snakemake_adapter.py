"""All that the workflow needs of Snakemake beyond its documented directives.

No other module imports Snakemake, and no rule touches the `workflow` object. These are internals,
so pyproject.toml allows only the versions that tests/pipeline/test_snakemake_adapter.py has passed.
"""

import inspect
import os
import sys
from collections.abc import Callable
from contextlib import nullcontext
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from threading import Lock
from types import SimpleNamespace
from typing import Any

import pynvml
from snakemake.cli import get_argument_parser
from snakemake.exceptions import WorkflowError
from snakemake.io import ancient, is_flagged
from snakemake.iocontainers import InputFiles
from snakemake.logging import logger

from metaprobe.foundation.errors import InputError
from metaprobe.foundation.memory import host_memory
from metaprobe.foundation.places import Place
from metaprobe.pipeline.analysis import Analysis
from metaprobe.pipeline.graph import SHARDS, Graph, RuleFiles
from metaprobe.pipeline.passes import Passes
from metaprobe.pipeline.reruns import Reruns, Upgrader
from metaprobe.pipeline.resources import Work
from metaprobe.pipeline.runner import gpus_given, job_of
from metaprobe.pipeline.study import Study
from metaprobe.pipeline.workers import run_in_worker
from metaprobe.pipeline.yaml_check import check_yaml

MAX_GROUP = 32  # small jobs in one cluster submission
_MAKING_PASSES = ("embed", "join_shards")


def was_given_a_config(workflow: Any) -> bool:
    return bool(workflow.overwrite_configfiles)


class Adapter:
    """One study in one run of Snakemake. Make it before the rules, and `attach` it after them."""

    def __init__(
        self,
        workflow: Any,
        config: dict,
        analyses: tuple[type[Analysis], ...],
        upgrade: Callable[[Graph], Upgrader],
    ) -> None:
        self._workflow, self._config, self._analyses = workflow, config, analyses
        try:
            for path in workflow.configfiles if workflow.is_main_process else []:
                check_yaml(Path(path))
            self.study = Study(config, analyses, workflow.global_resources.get("gpu").value != 0)
        except InputError as error:
            raise WorkflowError(f"The config is not valid.\n{error}") from None
        if "gpu" in workflow.resource_settings.resources:
            os.environ["METAPROBE_GPUS"] = "granted"  # so that a job warns if it finds none
        if workflow.is_main_process and _has_option("--set-resources"):
            _keep_profile_resources(workflow.resource_settings)
        self._give_shards_the_resources_of_embed()
        self.passes = Passes(self.study, self._has_gpu("embed"), not workflow.is_main_process)
        self.graph, self._stage_names = Graph(self.study), set[str]()
        self.reruns = Reruns(self.graph, self._is_forced, upgrade(self.graph))
        self._begin_once = cache(self._begin)
        # Within a submission, Snakemake would start several jobs at once, in the memory of one.
        self._turn = Lock() if workflow.remote_exec else nullcontext()

    def stage(self, name: str) -> SimpleNamespace:
        """The values of the directives of the rule that has this name, as functions of a job.

        Snakemake calls a function that takes `input` only once those files exist, so the estimates
        use the task's real size. A dry run shows them as they are now. Snakemake also leaves such
        a parameter out when it looks for changes.
        """
        stage = self.study.stage(name)
        self._stage_names.add(name)
        has_gpu = self._has_gpu(name)

        def work(wildcards: Any) -> Any:
            return stage.plan(dict(wildcards.items())).work

        def step(wildcards: Any, input: Any) -> tuple[str, dict]:
            return stage.function, self.graph.step(name, wildcards)._asdict()

        def mem_mb(wildcards: Any, attempt: int) -> int:
            return work(wildcards).mem_mb(attempt)

        def runtime(wildcards: Any, attempt: int) -> int:
            return work(wildcards).runtime(attempt, has_gpu)

        def when_ready(estimate: Callable[[Any, int], int]) -> Callable:
            if _has_option("--dry") or "-n" in sys.argv:
                return estimate
            return lambda wildcards, input, attempt: estimate(wildcards, attempt)

        return SimpleNamespace(
            step=step,
            threads=lambda wildcards: self._threads(name, wildcards, work(wildcards)),
            mem_mb=when_ready(mem_mb),
            runtime=when_ready(runtime),
            layers=lambda wildcards: self._group(name, wildcards, work(wildcards).threads),
        )

    def attach(self, rules: Any) -> None:
        """Let the stamps decide which jobs run, and let small jobs share processes."""
        for name in sorted(self._stage_names):
            declared = getattr(rules, name)
            rule, inputs = declared.rule, dict(declared.input.items())
            patterns = [output.regex() for output in rule.output]
            is_temporary = is_flagged(rule.output[0], "temp")
            outputs = dict(declared.output.items())
            self.graph.add(name, RuleFiles(inputs, outputs, patterns, is_temporary))
            rule._input = InputFiles()
            functions = {role: partial(self._without_dates, name, role) for role in inputs}
            rule.set_input(**functions, forcing=partial(self._force_if_outdated, name))
            rule.run_func = self._sharing_processes(rule.run_func)

    def lift_local_rate_limit(self) -> None:
        """The limit on submissions spares a cluster.

        On one machine, it would only wake the scheduler once a second for every job that has ended.
        """
        if self._workflow.local_exec and not _has_option("--max-jobs"):
            self._workflow.scheduler.job_rate_limiter = None

    def prepare_passes(self) -> None:
        """Before the first job, refuse a run whose vectors would not fit, and record the shards."""
        jobs = self._workflow.dag.needrun_jobs()
        try:
            self.passes.require_disk(
                job.wildcards_dict for job in jobs if job.rule.name.endswith(_MAKING_PASSES)
            )
        except InputError as error:
            raise WorkflowError(str(error)) from None
        self.passes.record()

    def _threads(self, name: str, wildcards: Any, work: Work) -> int:
        """On one machine, a pass and its untrained twin are quicker side by side than in turn."""
        if name != "embed" or self._workflow.non_local_exec or self._workflow.remote_exec:
            return work.threads
        place = Place.from_folder(wildcards.model)
        twin = wildcards.task, place._replace(untrained=not place.untrained)
        if twin not in self.study.passes or 2e6 * work.mem_mb(1) > host_memory():
            return work.threads
        return min(work.threads, max(1, (self._workflow.resource_settings.cores or 1) // 2))

    def _has_gpu(self, name: str) -> bool:
        """Whether a rule that states `gpu` is given one."""
        given = self._workflow.resource_settings.overwrite_resources.get(name, {})
        values = {key: str(resource.raw) for key, resource in given.items()}
        return self.study.may_use_gpus and (values.get("gpu") != "0" or "gres" in values)

    def _give_shards_the_resources_of_embed(self) -> None:
        """What a user sets for `embed`, such as a partition or two GPUs, holds for its shards."""
        settings = self._workflow.resource_settings
        for name in ("overwrite_resources", "overwrite_threads"):
            if "embed" in (given := getattr(settings, name)):
                setattr(settings, name, {"embed_shard": given["embed"], **given})

    def _is_forced(self, path: str) -> bool:
        dag = self._workflow.dag
        return path in dag.forcefiles or any(rule.is_producer(path) for rule in dag.forcerules)

    def _begin(self) -> None:
        """This cannot wait for `onstart`, which Snakemake skips if there is nothing to be done."""
        if self._workflow.executor_plugin is not None and not self._workflow.dryrun:
            self.reruns.upgrade()
            self.reruns.keep_vectors()
            self.reruns.record_plan()

    def _force_if_outdated(self, name: str, wildcards: Any) -> list[str]:
        """An input function that gives no files."""
        if self._workflow.is_main_process:
            self._begin_once()
            if self.reruns.must_force(step := self.graph.step(name, wildcards)):
                self._workflow.dag.forcefiles.add(f"{self.study.folder}/{step.outputs[0]}")
                if explanation := self.reruns.explanation(step, in_full=self._workflow.dryrun):
                    logger.warning(explanation)
            elif self._is_forced(output := f"{self.study.folder}/{step.outputs[0]}"):
                self._workflow.dag.forcefiles.add(output)  # `--forcerun embed` holds for shards
        return []

    def _without_dates(self, name: str, role: str, wildcards: Any) -> Any:
        """An input function for one role of a rule's files. Those that will stay are `ancient`."""

        def flagged(path: str) -> Any:
            stays = self._workflow.is_main_process and self.reruns.stays(path)
            return ancient(path) if stays else path

        paths = self.graph.inputs(name, wildcards)[role]
        if role == SHARDS and self._workflow.is_main_process:
            output = f"{self.study.folder}/{self.graph.step(name, wildcards).outputs[0]}"
            paths = [] if self.reruns.stays(output) else paths
        if isinstance(paths, str):
            return flagged(paths)
        # Snakemake would take braces in a name for a wildcard. The stamps still watch such a file.
        return [flagged(path) for path in paths if not {"{", "}"} & set(path)]

    def _sharing_processes(self, run_script: Callable) -> Callable:
        """Run a job of one thread and no GPU in a worker that earlier jobs have used."""

        def run(*arguments: Any) -> None:
            named = inspect.signature(run_script).bind(*arguments).arguments
            job = job_of(SimpleNamespace(**named, config=self._config), self._analyses)
            is_deployed = self._workflow.deployment_settings.deployment_method
            with self._turn:
                may_use_gpu = gpus_given(job) and _may_have_gpu()
                if job.threads > 1 or may_use_gpu or is_deployed or named["shadow_dir"]:
                    return run_script(*arguments)
                if not (usage := run_in_worker(job)):
                    raise WorkflowError(f"The cause is above, and in {job.log}.")
            record = named["bench_record"]
            record.running_time, record.max_rss, record.data_collected = *usage, True

        return run

    def _group(self, name: str, wildcards: Any, threads: int) -> str | None:
        """On a cluster, a rule's small jobs for one task and model share a submission."""
        if threads > 1 or not self._workflow.non_local_exec:
            return None
        group = f"{name}-{wildcards.task}-{wildcards.model}"
        self._workflow.group_settings.group_components.setdefault(group, MAX_GROUP)
        self._workflow.register_resource("in_turn", 1)
        return group


@cache
def _may_have_gpu() -> bool:
    """Whether this machine may have one, which is found without starting torch."""
    is_given = os.environ.get("CUDA_VISIBLE_DEVICES") or "METAPROBE_GPUS" in os.environ
    if is_given or "SLURM_JOB_ID" in os.environ or "rocm" in version("torch"):
        return True
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError:  # there is no driver
        return False
    return True


def _has_option(name: str) -> bool:
    return any(word.startswith(name) for word in sys.argv)


def _keep_profile_resources(settings: Any) -> None:
    """Lay the command line's `--set-resources` over the profile's, which it would replace whole."""
    profiles = get_argument_parser().parse_known_args()[0].profile
    if profiles and profiles != ["none"]:
        merged = dict(get_argument_parser(profiles=profiles).parse_args([]).set_resources)
        for name, resources in settings.overwrite_resources.items():
            merged.setdefault(name, resources).update(resources)
        settings.overwrite_resources = merged
