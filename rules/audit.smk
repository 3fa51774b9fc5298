rule find_suspects:
    """How strongly the other examples speak against each training label."""
    input:
        examples=EXAMPLES,
        vectors=VECTORS,
    output:
        suspects=f"{SETTING}/suspects.parquet",
    log:
        f"{LOGS}/find_suspects/{EACH}.log",
    benchmark:
        f"{BENCHMARKS}/find_suspects/{EACH}.tsv"
    group:
        stage("find_suspects").layers
    conda:
        ENVIRONMENT
    threads: stage("find_suspects").threads
    resources:
        in_turn=1,
        mem_mb=stage("find_suspects").mem_mb,
        runtime=stage("find_suspects").runtime,
    params:
        step=stage("find_suspects").step,
    script:
        SCRIPT


rule audit_margins:
    """The smallest margins, their support, and how far they open without the suspects."""
    input:
        examples=EXAMPLES,
        vectors=VECTORS,
        suspects=f"{SETTING}/suspects.parquet",
    output:
        margins=f"{SETTING}/margins.safetensors",
        audit_views=f"{SETTING}/audit_views.parquet",
    log:
        f"{LOGS}/audit_margins/{EACH}.log",
    benchmark:
        f"{BENCHMARKS}/audit_margins/{EACH}.tsv"
    group:
        stage("audit_margins").layers
    conda:
        ENVIRONMENT
    threads: stage("audit_margins").threads
    resources:
        in_turn=1,
        mem_mb=stage("audit_margins").mem_mb,
        runtime=stage("audit_margins").runtime,
    params:
        step=stage("audit_margins").step,
    script:
        SCRIPT
