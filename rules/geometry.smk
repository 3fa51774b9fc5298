# Limits are resources, not parameters, so that changing them reruns nothing.
GEOMETRY_LIMITS = {
    "max_memory_gb": study.config.geometry.max_memory_gb,
    "max_overlapping": study.config.geometry.max_overlapping,
}


rule cluster:
    """DirectProbe's clusters, and the distances between their hulls."""
    input:
        examples=EXAMPLES,
        vectors=VECTORS,
    output:
        clusters=f"{SETTING}/clusters.safetensors",
    log:
        f"{LOGS}/cluster/{EACH}.log",
    benchmark:
        f"{BENCHMARKS}/cluster/{EACH}.tsv"
    group:
        stage("cluster").layers
    conda:
        ENVIRONMENT
    threads: stage("cluster").threads
    resources:
        **GEOMETRY_LIMITS,
        in_turn=1,
        mem_mb=stage("cluster").mem_mb,
        runtime=stage("cluster").runtime,
    params:
        step=stage("cluster").step,
    script:
        SCRIPT


rule view_margins:
    """The closest pairs of labels, seen along their margins, with the examples that set them."""
    input:
        examples=EXAMPLES,
        vectors=VECTORS,
        clusters=f"{SETTING}/clusters.safetensors",
    output:
        margin_views=f"{SETTING}/margin_views.parquet",
        projection=f"{SETTING}/projection.parquet",
    log:
        f"{LOGS}/view_margins/{EACH}.log",
    benchmark:
        f"{BENCHMARKS}/view_margins/{EACH}.tsv"
    group:
        stage("view_margins").layers
    conda:
        ENVIRONMENT
    threads: stage("view_margins").threads
    resources:
        **GEOMETRY_LIMITS,
        in_turn=1,
        mem_mb=stage("view_margins").mem_mb,
        runtime=stage("view_margins").runtime,
    params:
        step=stage("view_margins").step,
    script:
        SCRIPT
