rule measure_lengths:
    """The mean length of a setting's vectors."""
    input:
        vectors=VECTORS,
    output:
        lengths=f"{SETTING}/lengths.parquet",
    script:
        STAGE
