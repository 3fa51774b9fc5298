from metaprobe.analyses.metaprobe.transfer import ABLATED

metaprobe_plan, transfer_plan = study.analyses["metaprobe"], study.analyses["transfer"]

SHARD = f"{SETTING}/members/{{shard}}.safetensors"
VOTES = f"{SETTING}/votes.safetensors"
FEATURES = [f"{SETTING}/{name}" for name in metaprobe_plan.feature_files]
TRANSFERRED = ["paper", "robust", *ABLATED]


rule sample_points:
    """Blends of training vectors, for MetaProbe to learn from."""
    input:
        examples=EXAMPLES,
    output:
        points=f"{SETTING}/points.safetensors",
    log:
        f"{LOGS}/sample_points/{EACH}.log",
    benchmark:
        f"{BENCHMARKS}/sample_points/{EACH}.tsv"
    group:
        stage("sample_points").layers
    conda:
        ENVIRONMENT
    threads: stage("sample_points").threads
    resources:
        in_turn=1,
        mem_mb=stage("sample_points").mem_mb,
        runtime=stage("sample_points").runtime,
    params:
        step=stage("sample_points").step,
    script:
        SCRIPT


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
        f"{LOGS}/extract_features/{EACH}/{{shard}}.log",
    benchmark:
        f"{BENCHMARKS}/extract_features/{EACH}/{{shard}}.tsv"
    group:
        stage("extract_features").layers
    conda:
        ENVIRONMENT
    threads: stage("extract_features").threads
    resources:
        **GEOMETRY_LIMITS,
        in_turn=1,
        mem_mb=stage("extract_features").mem_mb,
        runtime=stage("extract_features").runtime,
    params:
        step=stage("extract_features").step,
    script:
        SCRIPT


rule train_ensemble:
    """Train one shard of the classifiers."""
    input:
        examples=EXAMPLES,
        vectors=VECTORS,
    output:
        members=SHARD if metaprobe_plan.ensemble.keep_members else temp(SHARD),
    log:
        f"{LOGS}/train_ensemble/{EACH}/{{shard}}.log",
    benchmark:
        f"{BENCHMARKS}/train_ensemble/{EACH}/{{shard}}.tsv"
    conda:
        ENVIRONMENT
    threads: stage("train_ensemble").threads
    resources:
        gpu=1,
        nodes=1,
        mem_mb=stage("train_ensemble").mem_mb,
        runtime=stage("train_ensemble").runtime,
    params:
        step=stage("train_ensemble").step,
    script:
        SCRIPT


rule vote:
    """The predicted label distribution: the classifiers' votes on each point."""
    input:
        examples=EXAMPLES,
        vectors=VECTORS,
        points=f"{SETTING}/points.safetensors",
        members=[f"{SETTING}/{name}" for name in metaprobe_plan.member_files],
    output:
        votes=VOTES,
    log:
        f"{LOGS}/vote/{EACH}.log",
    benchmark:
        f"{BENCHMARKS}/vote/{EACH}.tsv"
    conda:
        ENVIRONMENT
    threads: stage("vote").threads
    resources:
        gpu=1,
        nodes=1,
        mem_mb=stage("vote").mem_mb,
        runtime=stage("vote").runtime,
    params:
        step=stage("vote").step,
    script:
        SCRIPT


rule fit_baselines:
    """Logistic regression, plain and tuned to predict votes, and the nearest neighbour."""
    input:
        examples=EXAMPLES,
        vectors=VECTORS,
    output:
        baselines=f"{SETTING}/baselines.safetensors",
    log:
        f"{LOGS}/fit_baselines/{EACH}.log",
    benchmark:
        f"{BENCHMARKS}/fit_baselines/{EACH}.tsv"
    group:
        stage("fit_baselines").layers
    conda:
        ENVIRONMENT
    threads: stage("fit_baselines").threads
    resources:
        in_turn=1,
        mem_mb=stage("fit_baselines").mem_mb,
        runtime=stage("fit_baselines").runtime,
    params:
        step=stage("fit_baselines").step,
    script:
        SCRIPT


rule fit_soft_geometry:
    """The margins and neighbourhoods that the soft weights read, and their calibration."""
    input:
        examples=EXAMPLES,
        vectors=VECTORS,
    output:
        soft_geometry=f"{SETTING}/soft_geometry.safetensors",
    log:
        f"{LOGS}/fit_soft_geometry/{EACH}.log",
    benchmark:
        f"{BENCHMARKS}/fit_soft_geometry/{EACH}.tsv"
    group:
        stage("fit_soft_geometry").layers
    conda:
        ENVIRONMENT
    threads: stage("fit_soft_geometry").threads
    resources:
        in_turn=1,
        mem_mb=stage("fit_soft_geometry").mem_mb,
        runtime=stage("fit_soft_geometry").runtime,
    params:
        step=stage("fit_soft_geometry").step,
    script:
        SCRIPT


rule copy_weights:
    """Keep the given weights with a setting that has no test examples to explain with them."""
    output:
        weights=f"{SETTING}/weights/given.json",
    log:
        f"{LOGS}/copy_weights/{EACH}.log",
    benchmark:
        f"{BENCHMARKS}/copy_weights/{EACH}.tsv"
    group:
        stage("copy_weights").layers
    conda:
        ENVIRONMENT
    threads: stage("copy_weights").threads
    resources:
        in_turn=1,
        mem_mb=stage("copy_weights").mem_mb,
        runtime=stage("copy_weights").runtime,
    params:
        step=stage("copy_weights").step,
    script:
        SCRIPT


rule train_metaprobe:
    """Learn both variants' weights from one setting."""
    input:
        features=FEATURES,
        votes=VOTES,
    output:
        paper=f"{SETTING}/weights/paper.json",
        robust=f"{SETTING}/weights/robust.json",
    log:
        f"{LOGS}/train_metaprobe/{EACH}.log",
    benchmark:
        f"{BENCHMARKS}/train_metaprobe/{EACH}.tsv"
    group:
        stage("train_metaprobe").layers
    conda:
        ENVIRONMENT
    threads: stage("train_metaprobe").threads
    resources:
        in_turn=1,
        mem_mb=stage("train_metaprobe").mem_mb,
        runtime=stage("train_metaprobe").runtime,
    params:
        step=stage("train_metaprobe").step,
    script:
        SCRIPT


rule evaluate:
    """Score every method on one setting, and explain each test example."""
    input:
        **{f"transferred_{name}": transferred_weights(name) for name in TRANSFERRED},
        examples=EXAMPLES,
        vectors=VECTORS,
        features=FEATURES,
        soft_geometry=f"{SETTING}/soft_geometry.safetensors",
        baselines=f"{SETTING}/baselines.safetensors",
        votes=VOTES if metaprobe_plan.trained else [],
        own_paper=f"{SETTING}/weights/paper.json" if metaprobe_plan.trained else [],
        own_robust=f"{SETTING}/weights/robust.json" if metaprobe_plan.trained else [],
    output:
        scores=f"{SETTING}/scores.parquet",
        explanations=f"{SETTING}/explanations.parquet",
        sheet=f"{SETTING}/explanations.tsv",
    log:
        f"{LOGS}/evaluate/{EACH}.log",
    benchmark:
        f"{BENCHMARKS}/evaluate/{EACH}.tsv"
    group:
        stage("evaluate").layers
    conda:
        ENVIRONMENT
    threads: stage("evaluate").threads
    resources:
        in_turn=1,
        mem_mb=stage("evaluate").mem_mb,
        runtime=stage("evaluate").runtime,
    params:
        step=stage("evaluate").step,
    script:
        SCRIPT
