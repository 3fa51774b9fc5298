from metaprobe.pipeline.snakemake_adapter import Adapter, was_given_a_config
from metaprobe.pipeline.stages.reporting import closing_summary

# Snakemake merges config files key by key, so the demo is read only when no other is given.
if not was_given_a_config(workflow):

    configfile: "config/config.yaml"


include: "rules/common.smk"


rule all:
    default_target: True
    input:
        study.everything,
    localrule: True


include: "rules/data.smk"
include: "rules/embeddings.smk"
include: "rules/separability.smk"
include: "rules/geometry.smk"
include: "rules/metaprobe.smk"
include: "rules/transfer.smk"
include: "rules/low_data.smk"
include: "rules/controls.smk"
include: "rules/interventions.smk"
include: "rules/patching.smk"
include: "rules/test_sets.smk"
include: "rules/audit.smk"
include: "rules/ambiguity.smk"
include: "rules/report.smk"


adapter.attach(rules)


# A named target for each stage and analysis; `snakemake --list-target-rules` shows them.
for target, files in study.targets.items():

    rule:
        name:
            target
        input:
            files,
        localrule: True


onstart:
    adapter.prepare_passes()
    adapter.lift_local_rate_limit()


onsuccess:
    adapter.reruns.record_plan()  # a run that found the folder locked may have recorded its own
    if Path(REPORT).exists() and Path(REPORT).stat().st_mtime >= STARTED:
        # Print at exit, so that this comes after Snakemake's last lines.
        atexit.register(print, closing_summary(OUT))


onerror:
    print(failures(Path(LOGS), STARTED), end="", file=sys.stderr)
