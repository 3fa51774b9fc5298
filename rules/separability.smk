rule measure_separability:
    """The critical dimension and the margin of each two labels, on a few fixed samples."""
    input:
        examples=EXAMPLES,
        vectors=VECTORS,
    output:
        separability=f"{SETTING}/separability.safetensors",
    log:
        f"{LOGS}/measure_separability/{EACH}.log",
    benchmark:
        f"{BENCHMARKS}/measure_separability/{EACH}.tsv"
    group:
        stage("measure_separability").layers
    conda:
        ENVIRONMENT
    threads: stage("measure_separability").threads
    resources:
        in_turn=1,
        mem_mb=stage("measure_separability").mem_mb,
        runtime=stage("measure_separability").runtime,
    params:
        step=stage("measure_separability").step,
    script:
        SCRIPT
