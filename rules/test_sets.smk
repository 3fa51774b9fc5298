rule score_hulls:
    """The nearest hull's accuracy on each of a task's test sets."""
    input:
        examples=EXAMPLES,
        vectors=VECTORS,
        clusters=f"{SETTING}/clusters.safetensors",
    output:
        hull_scores=f"{SETTING}/hull_scores.parquet",
    resources:
        **GEOMETRY_LIMITS,
    script:
        STAGE
