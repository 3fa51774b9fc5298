# What all rules share. A rule whose script is STAGE states only its files and its GPU. The rest comes
# from the stage of the same name in the library: see `complete` below.
import inspect
from contextlib import contextmanager, nullcontext
from threading import Lock
from types import SimpleNamespace

from snakemake.io import is_flagged

from metaprobe.pipeline.graph import RuleFiles
from metaprobe.pipeline.runner import gpus_given, job_of
from metaprobe.pipeline.workers import run_in_worker

STAGE = "../workflow/scripts/run_stage.py"
MAX_GROUP = 32  # light jobs in one cluster submission
# Within a submission, Snakemake would start several jobs at once, in the memory meant for one.
TURN = Lock() if workflow.remote_exec else nullcontext()


@contextmanager
def stages_completing_rules():
    """Pass each rule that is defined inside this block through `complete`."""
    define = workflow.rule

    def define_completed(name=None, **place):
        def decorate(info):
            if info.script == STAGE:
                complete(info, info.name or name)
            return define(name, **place)(info)

        return decorate

    workflow.rule = define_completed
    try:
        yield
    finally:
        workflow.rule = define


def complete(info, name):
    """Give a rule its log, benchmark, environment, parameters, threads, memory and runtime."""
    stage = study.stage(name)
    first_output = next(iter(info.output.kwpaths.values()))
    wildcards = re.findall(r"\{\w+\}", str(first_output))
    job = Path(stage.log, *wildcards)
    own_resources = info.resources[1] if info.resources else {}

    inputs = info.input.kwpaths if info.input else {}
    constraints = WILDCARDS | (info.wildcard_constraints[1] if info.wildcard_constraints else {})
    graph.add(
        name, RuleFiles(inputs, info.output.kwpaths, constraints, is_flagged(first_output, "temp"))
    )

    def plan(wildcards):
        return stage.plan(**dict(wildcards.items()))

    # Snakemake calls a function that takes `input` only once those files exist, so the estimates use
    # the task's real size. It also leaves such a parameter out when it looks for changes.
    directives = [
        workflow.input(
            **{role: ignoring_dates(name, role) for role in inputs},
            forcing=forcing_if_outdated(name),
        ),
        workflow.log(f"{OUT}/logs/{job}.log"),
        workflow.benchmark(f"{OUT}/benchmarks/{job}.tsv"),
        workflow.conda("../envs/metaprobe.yaml"),
        workflow.params(
            step=lambda wildcards, input: graph.step(name, wildcards)._asdict(),
            function=lambda wildcards, input: stage.function,
        ),
        workflow.threads(lambda wildcards: plan(wildcards).work.threads),
    ]
    estimates = {
        "mem_mb": lambda wildcards, input, attempt: plan(wildcards).work.mem_mb(attempt),
        "runtime": lambda wildcards, input, attempt: plan(wildcards).work.runtime(attempt),
    }
    info.func = sharing_processes(info.func)
    if "gpu" in own_resources:
        estimates["nodes"] = 1  # or SLURM may give a job two GPUs on two machines
    elif "{layer}" in wildcards and not info.localrule:
        info.group = lambda wildcards: layers_group(name, wildcards, plan(wildcards).work)
        estimates["in_turn"] = 1
    for directive in [*directives, workflow.resources(**estimates, **own_resources)]:
        directive(info)


def sharing_processes(run_script):
    """Run a job of one thread and no GPU in a worker that earlier jobs have used."""

    def run(*arguments):
        named = inspect.signature(run_script).bind(*arguments).arguments
        job = SimpleNamespace(**named, config=config)
        is_deployed = workflow.deployment_settings.deployment_method or job.shadow_dir
        with TURN:
            if job.threads > 1 or gpus_given(job_of(job)) or is_deployed:
                return run_script(*arguments)
            if not (usage := run_in_worker(job_of(job))):
                raise WorkflowError(f"The cause is above, and in {job.log}.")
        record = job.bench_record
        record.running_time, record.max_rss, record.data_collected = *usage, True

    return run


def layers_group(name, wildcards, work):
    """On a cluster, a rule's light jobs for the layers of one task and model share a submission."""
    if work.threads > 1 or not workflow.non_local_exec:
        return None
    group = f"{name}-{wildcards.task}-{wildcards.model}"
    workflow.group_settings.group_components.setdefault(group, MAX_GROUP)
    workflow.register_resource("in_turn", 1)
    return group


# The jobs of a submission run one after another, so it asks for one CPU and their summed runtime.
resource_scopes:
    in_turn="local",
