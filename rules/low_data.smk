rule test_low_data:
    """Transferred weights against a linear probe, on small training sets."""
    input:
        examples=EXAMPLES,
        vectors=VECTORS,
        transferred_paper=f"{OUT}/transfer/paper.json",
        transferred_robust=f"{OUT}/transfer/robust.json",
    output:
        low_data=f"{SETTING}/low_data.parquet",
    log:
        f"{LOGS}/test_low_data/{EACH}.log",
    benchmark:
        f"{BENCHMARKS}/test_low_data/{EACH}.tsv"
    group:
        stage("test_low_data").layers
    conda:
        ENVIRONMENT
    threads: stage("test_low_data").threads
    resources:
        **GEOMETRY_LIMITS,
        in_turn=1,
        mem_mb=stage("test_low_data").mem_mb,
        runtime=stage("test_low_data").runtime,
    params:
        step=stage("test_low_data").step,
    script:
        SCRIPT
