rule measure_lengths:
    """The mean length of a setting's vectors."""
    input:
        vectors=VECTORS,
    output:
        lengths=f"{SETTING}/lengths.parquet",
    log:
        f"{LOGS}/measure_lengths/{EACH}.log",
    benchmark:
        f"{BENCHMARKS}/measure_lengths/{EACH}.tsv"
    group:
        stage("measure_lengths").layers
    conda:
        ENVIRONMENT
    threads: stage("measure_lengths").threads
    resources:
        in_turn=1,
        mem_mb=stage("measure_lengths").mem_mb,
        runtime=stage("measure_lengths").runtime,
    params:
        step=stage("measure_lengths").step,
    script:
        SCRIPT
