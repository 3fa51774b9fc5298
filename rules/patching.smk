rule patch_layer:
    """Patch one layer of a site at each position, and read the model's answers."""
    input:
        examples=EXAMPLES,
        model=model_record,
    output:
        patches=f"{SETTING}/patches.parquet",
        pairs=f"{SETTING}/pairs.parquet",
    log:
        f"{LOGS}/patch_layer/{EACH}.log",
    benchmark:
        f"{BENCHMARKS}/patch_layer/{EACH}.tsv"
    conda:
        ENVIRONMENT
    threads: stage("patch_layer").threads
    resources:
        gpu=1,
        nodes=1,
        mem_mb=stage("patch_layer").mem_mb,
        runtime=stage("patch_layer").runtime,
    params:
        step=stage("patch_layer").step,
    script:
        SCRIPT


rule patch_together:
    """Patch a set of heads at once, and random sets of its size."""
    input:
        examples=EXAMPLES,
        model=model_record,
    output:
        patches=f"{OUT}/patched/{{task}}/{{model}}/patches.parquet",
    log:
        f"{LOGS}/patch_together/{{task}}/{{model}}.log",
    benchmark:
        f"{BENCHMARKS}/patch_together/{{task}}/{{model}}.tsv"
    conda:
        ENVIRONMENT
    threads: stage("patch_together").threads
    resources:
        gpu=1,
        nodes=1,
        mem_mb=stage("patch_together").mem_mb,
        runtime=stage("patch_together").runtime,
    params:
        step=stage("patch_together").step,
    script:
        SCRIPT
