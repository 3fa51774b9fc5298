# Limits are resources, not parameters, so that changing them reruns nothing.
GEOMETRY_LIMITS = {
    "max_memory_gb": study.config.geometry.max_memory_gb,
    "max_overlapping": study.config.geometry.max_overlapping,
}


rule cluster:
    """DirectProbe's clusters, and the distances between their hulls."""
    input:
        examples=EXAMPLES,
        vectors=VECTORS,
    output:
        clusters=f"{SETTING}/clusters.safetensors",
    resources:
        **GEOMETRY_LIMITS,
    script:
        STAGE


rule view_margins:
    """The closest pairs of labels, seen along their margins, with the examples that set them."""
    input:
        examples=EXAMPLES,
        vectors=VECTORS,
        clusters=f"{SETTING}/clusters.safetensors",
    output:
        margin_views=f"{SETTING}/margin_views.parquet",
    resources:
        **GEOMETRY_LIMITS,
    script:
        STAGE
