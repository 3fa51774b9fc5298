from metaprobe.analyses.transfer import ABLATED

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
    script:
        STAGE


rule extract_features:
    """The geometric features of one shard of the sampled and test points."""
    input:
        examples=EXAMPLES,
        vectors=VECTORS,
        clusters=f"{SETTING}/clusters.safetensors",
        points=f"{SETTING}/points.safetensors",
    output:
        features=f"{SETTING}/features/{{shard}}.safetensors",
    resources:
        **GEOMETRY_LIMITS,
    script:
        STAGE


rule train_ensemble:
    """Train one shard of the classifiers."""
    input:
        examples=EXAMPLES,
        vectors=VECTORS,
    output:
        members=SHARD if metaprobe_plan.ensemble.keep_members else temp(SHARD),
    resources:
        gpu=1,
    script:
        STAGE


rule vote:
    """The predicted label distribution: the classifiers' votes on each point."""
    input:
        examples=EXAMPLES,
        vectors=VECTORS,
        points=f"{SETTING}/points.safetensors",
        members=[f"{SETTING}/{name}" for name in metaprobe_plan.member_files],
    output:
        votes=VOTES,
    resources:
        gpu=1,
    script:
        STAGE


rule fit_baselines:
    """Logistic regression and the nearest neighbour."""
    input:
        examples=EXAMPLES,
        vectors=VECTORS,
    output:
        baselines=f"{SETTING}/baselines.safetensors",
    script:
        STAGE


rule fit_soft_geometry:
    """The soft margins and neighbourhoods that the soft weights read."""
    input:
        examples=EXAMPLES,
        vectors=VECTORS,
    output:
        soft_geometry=f"{SETTING}/soft_geometry.safetensors",
    script:
        STAGE


rule copy_weights:
    """Keep the given weights with a setting that has no test examples to explain with them."""
    output:
        weights=f"{SETTING}/weights/given.json",
    script:
        STAGE


rule train_metaprobe:
    """Learn both variants' weights from one setting."""
    input:
        features=FEATURES,
        votes=VOTES,
    output:
        paper=f"{SETTING}/weights/paper.json",
        robust=f"{SETTING}/weights/robust.json",
    script:
        STAGE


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
    script:
        STAGE
