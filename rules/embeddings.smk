rule embed:
    """One forward pass over a task, for all the layers that are not stored yet."""
    input:
        examples=EXAMPLES,
        model=model_record,
        pooling=pooling_files,
    output:
        layers=directory(f"{OUT}/passes/{{task}}/{{model}}/{{layers}}"),
    resources:
        gpu=1,
    script:
        STAGE


rule pick_layer:
    """Link one layer of a pass into its setting's folder."""
    input:
        layers=forward_pass,
    output:
        vectors=VECTORS,
        stamp=f"{SETTING}/vectors.json",
    wildcard_constraints:
        model=rf"(?!{READY}/){NAME}(\+random)?",
    localrule: True
    script:
        STAGE


rule ready_vectors:
    """Store one layer of a task's own vectors as an embedding would be."""
    input:
        examples=EXAMPLES,
        files=task_files,
        corpora=task_corpora,
    output:
        vectors=VECTORS,
        stamp=f"{SETTING}/vectors.json",
    wildcard_constraints:
        model=READY,
    script:
        STAGE
