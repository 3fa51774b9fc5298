rule probe_controls:
    """Linear and MLP probes, with their baselines and controls."""
    input:
        examples=EXAMPLES,
        vectors=VECTORS,
        random=random_vectors,
    output:
        controls=f"{SETTING}/controls.parquet",
    resources:
        gpu=1,
    script:
        STAGE
