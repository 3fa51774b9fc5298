rule score_hulls:
    """The nearest hull's accuracy on each of a task's test sets."""
    input:
        examples=EXAMPLES,
        vectors=VECTORS,
        clusters=f"{SETTING}/clusters.safetensors",
    output:
        hull_scores=f"{SETTING}/hull_scores.parquet",
    log:
        f"{LOGS}/score_hulls/{EACH}.log",
    benchmark:
        f"{BENCHMARKS}/score_hulls/{EACH}.tsv"
    group:
        stage("score_hulls").layers
    conda:
        ENVIRONMENT
    threads: stage("score_hulls").threads
    resources:
        **GEOMETRY_LIMITS,
        in_turn=1,
        mem_mb=stage("score_hulls").mem_mb,
        runtime=stage("score_hulls").runtime,
    params:
        step=stage("score_hulls").step,
    script:
        SCRIPT
