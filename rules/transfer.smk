rule transfer_paper:
    """Learn the paper's variant and its ablations from the training group."""
    input:
        features=study.paths(transfer_plan.sources, *metaprobe_plan.feature_files),
        votes=study.paths(transfer_plan.sources, "votes.safetensors"),
    output:
        weights=f"{OUT}/transfer/paper.json",
        ablated=[f"{OUT}/transfer/{name}.json" for name in ABLATED],
    script:
        STAGE


rule transfer_robust:
    """Choose and learn the robust variant from the training group."""
    input:
        features=study.paths(transfer_plan.sources, *metaprobe_plan.feature_files),
        votes=study.paths(transfer_plan.sources, "votes.safetensors"),
    output:
        weights=f"{OUT}/transfer/robust.json",
    script:
        STAGE
