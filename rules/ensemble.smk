rule train_ensemble:
    """Train one shard of the classifiers."""
    input:
        examples=EXAMPLES,
        vectors=VECTORS,
    output:
        members=stored_members(f"{SETTING}/members/{{shard}}.safetensors"),
    log:
        f"{OUT}/logs/train_ensemble/{KEY}/{{shard}}.log",
    benchmark:
        f"{OUT}/benchmarks/train_ensemble/{KEY}/{{shard}}.tsv"
    conda:
        ENV
    threads: threads_for("train_ensemble")
    resources:
        gpu=1,
        mem_mb=memory("train_ensemble"),
        runtime=minutes("train_ensemble"),
    params:
        settings=settings("train_ensemble"),
    script:
        "../workflow/scripts/train_ensemble.py"


rule vote:
    """The predicted label distribution: the classifiers' votes on each point."""
    input:
        examples=EXAMPLES,
        vectors=VECTORS,
        points=f"{SETTING}/points.safetensors",
        members=MEMBERS,
    output:
        votes=VOTES,
    log:
        f"{OUT}/logs/vote/{KEY}.log",
    benchmark:
        f"{OUT}/benchmarks/vote/{KEY}.tsv"
    conda:
        ENV
    threads: threads_for("vote")
    resources:
        gpu=1,
        mem_mb=memory("vote"),
        runtime=minutes("vote"),
    params:
        settings=settings("vote"),
    script:
        "../workflow/scripts/vote.py"


rule fit_baselines:
    """Logistic regression and the nearest neighbour."""
    input:
        examples=EXAMPLES,
        vectors=vectors_behind("baselines.safetensors"),
    output:
        baselines=f"{SETTING}/baselines.safetensors",
    log:
        f"{OUT}/logs/fit_baselines/{KEY}.log",
    benchmark:
        f"{OUT}/benchmarks/fit_baselines/{KEY}.tsv"
    conda:
        ENV
    threads: threads_for("fit_baselines")
    resources:
        mem_mb=memory("fit_baselines"),
        runtime=minutes("fit_baselines"),
    params:
        settings=settings("fit_baselines"),
    script:
        "../workflow/scripts/fit_baselines.py"
