rule transfer_paper:
    """Learn the paper's variant and its ablations from the training group."""
    input:
        features=study.paths(transfer_plan.sources, *metaprobe_plan.feature_files),
        votes=study.paths(transfer_plan.sources, "votes.safetensors"),
    output:
        weights=f"{OUT}/transfer/paper.json",
        ablated=[f"{OUT}/transfer/{name}.json" for name in ABLATED],
    log:
        f"{LOGS}/transfer_paper.log",
    benchmark:
        f"{BENCHMARKS}/transfer_paper.tsv"
    conda:
        ENVIRONMENT
    threads: stage("transfer_paper").threads
    resources:
        mem_mb=stage("transfer_paper").mem_mb,
        runtime=stage("transfer_paper").runtime,
    params:
        step=stage("transfer_paper").step,
    script:
        SCRIPT


rule transfer_robust:
    """Choose and learn the robust variant from the training group."""
    input:
        features=study.paths(transfer_plan.sources, *metaprobe_plan.feature_files),
        votes=study.paths(transfer_plan.sources, "votes.safetensors"),
    output:
        weights=f"{OUT}/transfer/robust.json",
    log:
        f"{LOGS}/transfer_robust.log",
    benchmark:
        f"{BENCHMARKS}/transfer_robust.tsv"
    conda:
        ENVIRONMENT
    threads: stage("transfer_robust").threads
    resources:
        mem_mb=stage("transfer_robust").mem_mb,
        runtime=stage("transfer_robust").runtime,
    params:
        step=stage("transfer_robust").step,
    script:
        SCRIPT
