rule probe_controls:
    """Linear and MLP probes, with their baselines and controls."""
    input:
        examples=EXAMPLES,
        vectors=VECTORS,
        random=random_vectors,
    output:
        controls=f"{SETTING}/controls.parquet",
        probe_scores=f"{SETTING}/probe_scores.parquet",
        linear_probe=f"{SETTING}/linear_probe.safetensors",
    resources:
        gpu=1,
    script:
        STAGE


rule find_directions:
    """The directions from each label to each other, in the model's own coordinates."""
    input:
        examples=EXAMPLES,
        vectors=VECTORS,
        linear_probe=f"{SETTING}/linear_probe.safetensors",
    output:
        directions=f"{SETTING}/directions.parquet",
    script:
        STAGE
