rule measure_separability:
    """The critical dimension and the margin of each two labels, on a few fixed samples."""
    input:
        examples=EXAMPLES,
        vectors=VECTORS,
    output:
        separability=f"{SETTING}/separability.safetensors",
    script:
        STAGE
