rule train_metaprobe:
    """Learn both variants' weights from one setting."""
    input:
        features=FEATURES,
        votes=VOTES,
    output:
        paper=OWN[0],
        robust=OWN[1],
    log:
        f"{OUT}/logs/train_metaprobe/{KEY}.log",
    benchmark:
        f"{OUT}/benchmarks/train_metaprobe/{KEY}.tsv"
    conda:
        ENV
    threads: threads_for("train_metaprobe")
    resources:
        mem_mb=memory("train_metaprobe"),
        runtime=minutes("train_metaprobe"),
    params:
        settings=settings("train_metaprobe"),
    script:
        "../workflow/scripts/train_metaprobe.py"


rule transfer_paper:
    """Learn the paper's variant and its ablations from the training group."""
    input:
        features=each(FEATURES, study.sources),
        votes=each(VOTES, study.sources),
    output:
        weights=TRANSFERRED[0],
        ablated=ABLATED,
    log:
        f"{OUT}/logs/transfer_paper.log",
    benchmark:
        f"{OUT}/benchmarks/transfer_paper.tsv"
    conda:
        ENV
    threads: threads_for("transfer_paper")
    resources:
        mem_mb=memory("transfer_paper"),
        runtime=minutes("transfer_paper"),
    params:
        settings=settings("transfer_paper"),
    script:
        "../workflow/scripts/transfer_paper.py"


rule transfer_robust:
    """Choose and learn the robust variant from the training group."""
    input:
        features=each(FEATURES, study.sources),
        votes=each(VOTES, study.sources),
    output:
        weights=TRANSFERRED[1],
    log:
        f"{OUT}/logs/transfer_robust.log",
    benchmark:
        f"{OUT}/benchmarks/transfer_robust.tsv"
    conda:
        ENV
    threads: threads_for("transfer_robust")
    resources:
        mem_mb=memory("transfer_robust"),
        runtime=minutes("transfer_robust"),
    params:
        settings=settings("transfer_robust"),
    script:
        "../workflow/scripts/transfer_robust.py"


rule evaluate:
    """Score every method on one setting, and explain each test example."""
    input:
        examples=EXAMPLES,
        vectors=VECTORS,
        features=FEATURES,
        baselines=f"{SETTING}/baselines.safetensors",
        votes=VOTES if study.trained else [],
        own=OWN if study.trained else [],
        transferred=transferred_weights,
    output:
        scores=f"{SETTING}/scores.parquet",
        explanations=f"{SETTING}/explanations.parquet",
        sheet=f"{SETTING}/explanations.tsv",
    log:
        f"{OUT}/logs/evaluate/{KEY}.log",
    conda:
        ENV
    threads: 1
    resources:
        mem_mb=memory("evaluate"),
        runtime=minutes("evaluate"),
    params:
        settings=settings("evaluate"),
    script:
        "../workflow/scripts/evaluate.py"


rule test_low_data:
    """Transferred weights against a linear probe, on small training sets."""
    input:
        examples=EXAMPLES,
        vectors=vectors_behind("low_data.parquet"),
        transferred=TRANSFERRED,
    output:
        low_data=f"{SETTING}/low_data.parquet",
    log:
        f"{OUT}/logs/test_low_data/{KEY}.log",
    benchmark:
        f"{OUT}/benchmarks/test_low_data/{KEY}.tsv"
    conda:
        ENV
    threads: threads_for("test_low_data")
    resources:
        mem_mb=memory("test_low_data"),
        runtime=minutes("test_low_data"),
        max_memory_gb=study.config.geometry.max_memory_gb,
        max_overlapping=study.config.geometry.max_overlapping,
    params:
        settings=settings("test_low_data"),
    script:
        "../workflow/scripts/test_low_data.py"
