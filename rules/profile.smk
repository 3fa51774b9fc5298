# Snakemake lets `--set-resources embed:mem_mb=32000` replace a profile's whole `set-resources`, which
# would send every GPU job to the default partition. So lay the command line's over the profile's.
from snakemake.cli import get_argument_parser


def with_profile_resources(given):
    profiles = get_argument_parser().parse_known_args()[0].profile
    if not profiles or profiles == ["none"]:
        return given
    merged = dict(get_argument_parser(profiles=profiles).parse_args([]).set_resources)
    for name, resources in given.items():
        merged.setdefault(name, resources).update(resources)
    return merged


if workflow.is_main_process and any(word.startswith("--set-resources") for word in sys.argv):
    limits = workflow.resource_settings
    limits.overwrite_resources = with_profile_resources(limits.overwrite_resources)


def lift_local_rate_limit():
    """The limit on submissions spares a cluster. Here it would only make Snakemake's scheduler wake
    once a second for every job that has ended, which takes a growing share of a core."""
    if workflow.local_exec and not any(word.startswith("--max-jobs") for word in sys.argv):
        workflow.scheduler.job_rate_limiter = None
