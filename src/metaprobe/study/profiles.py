"""Keeping a profile's `set-resources` when the command line has some too.

Snakemake lets `--set-resources embed:mem_mb=32000` replace the profile's whole section. That would
send every GPU job to the default partition, with no GPU model.
"""

from typing import Any


def with_profile_resources(given: Any, arguments: list[str]) -> Any:
    """Snakemake's resources by rule, as `given` on the command line, laid over the profile's."""
    if not any(argument.startswith("--set-resources") for argument in arguments):
        return given
    from snakemake.cli import get_argument_parser

    profiles = get_argument_parser().parse_known_args(arguments)[0].profile
    if not profiles or profiles == ["none"]:
        return given
    merged = dict(get_argument_parser(profiles=profiles).parse_args([]).set_resources)
    for rule, resources in given.items():
        merged.setdefault(rule, resources).update(resources)
    return merged
