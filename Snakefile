from snakemake.utils import min_version

min_version("9.20")

# Snakemake merges config files key by key, so the demo is read only when no other is given.
if not workflow.overwrite_configfiles:

    configfile: "config/config.yaml"


include: "rules/common.smk"
include: "rules/profile.smk"
include: "rules/freshness.smk"
include: "rules/stages.smk"


rule all:
    default_target: True
    input:
        study.everything,
    localrule: True


with stages_completing_rules():

    include: "rules/data.smk"
    include: "rules/embeddings.smk"

    for name, analysis in study.analyses.items():
        if (
            analysis.has_rules
            or Path(str(workflow.current_basedir), f"rules/{name}.smk").exists()
        ):

            include: f"rules/{name}.smk"
    include: "rules/report.smk"


# A named target for each stage and analysis; `snakemake --list-target-rules` shows them.
for target, files in study.targets.items():

    rule:
        name:
            target
        input:
            files,
        localrule: True


onstart:
    lift_local_rate_limit()


onsuccess:
    reruns.record_plan()  # a run that found the folder locked may have recorded its own
    if Path(REPORT).exists() and Path(REPORT).stat().st_mtime >= STARTED:
        findings = Path(FINDINGS).read_text(encoding="utf-8")
        # Print at exit, so that this comes after Snakemake's last lines.
        atexit.register(print, f"\n{findings}\nReport: {REPORT}")


onerror:
    print(failures(Path(OUT, "logs"), STARTED), end="", file=sys.stderr)
