rule cluster:
    """DirectProbe's clusters, and the distances between their hulls."""
    input:
        examples=EXAMPLES,
        vectors=VECTORS,
    output:
        clusters=f"{SETTING}/clusters.safetensors",
    log:
        f"{OUT}/logs/cluster/{KEY}.log",
    benchmark:
        f"{OUT}/benchmarks/cluster/{KEY}.tsv"
    conda:
        ENV
    threads: threads_for("cluster")
    resources:
        mem_mb=memory("cluster"),
        runtime=minutes("cluster"),
        max_memory_gb=study.config.geometry.max_memory_gb,
        max_overlapping=study.config.geometry.max_overlapping,
    params:
        settings=settings("cluster"),
    script:
        "../workflow/scripts/cluster.py"


rule sample_points:
    """Blends of training vectors, for MetaProbe to learn from."""
    input:
        examples=EXAMPLES,
    output:
        points=f"{SETTING}/points.safetensors",
    log:
        f"{OUT}/logs/sample_points/{KEY}.log",
    conda:
        ENV
    threads: 1
    resources:
        mem_mb=memory("sample_points"),
        runtime=minutes("sample_points"),
    params:
        settings=settings("sample_points"),
    script:
        "../workflow/scripts/sample_points.py"


rule extract_features:
    """The geometric features of one shard of the sampled and test points."""
    input:
        examples=EXAMPLES,
        vectors=VECTORS,
        clusters=f"{SETTING}/clusters.safetensors",
        points=f"{SETTING}/points.safetensors",
    output:
        features=f"{SETTING}/features/{{shard}}.safetensors",
    log:
        f"{OUT}/logs/extract_features/{KEY}/{{shard}}.log",
    benchmark:
        f"{OUT}/benchmarks/extract_features/{KEY}/{{shard}}.tsv"
    conda:
        ENV
    threads: threads_for("extract_features")
    resources:
        mem_mb=memory("extract_features"),
        runtime=minutes("extract_features"),
        max_memory_gb=study.config.geometry.max_memory_gb,
        max_overlapping=study.config.geometry.max_overlapping,
    params:
        settings=settings("extract_features"),
    script:
        "../workflow/scripts/extract_features.py"
