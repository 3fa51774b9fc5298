rule find_suspects:
    """How strongly the other examples speak against each training label."""
    input:
        examples=EXAMPLES,
        vectors=VECTORS,
    output:
        suspects=f"{SETTING}/suspects.parquet",
    script:
        STAGE


rule audit_margins:
    """The smallest margins, their support, and how far they open without the suspects."""
    input:
        examples=EXAMPLES,
        vectors=VECTORS,
        suspects=f"{SETTING}/suspects.parquet",
    output:
        margins=f"{SETTING}/margins.safetensors",
        audit_views=f"{SETTING}/audit_views.parquet",
    script:
        STAGE
