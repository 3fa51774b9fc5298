rule test_low_data:
    """Transferred weights against a linear probe, on small training sets."""
    input:
        examples=EXAMPLES,
        vectors=VECTORS,
        transferred_paper=f"{OUT}/transfer/paper.json",
        transferred_robust=f"{OUT}/transfer/robust.json",
    output:
        low_data=f"{SETTING}/low_data.parquet",
    resources:
        **GEOMETRY_LIMITS,
    script:
        STAGE
