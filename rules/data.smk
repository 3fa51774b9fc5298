rule fetch_corpus:
    """Take a public corpus from METAPROBE_DATA, or download it."""
    output:
        corpus=directory(f"{OUT}/corpora/{{corpus}}"),
    priority: 2
    localrule: True
    script:
        STAGE


rule fetch_model:
    """Download a model, so that compute nodes need no network."""
    input:
        files=model_files,
    output:
        model=f"{OUT}/models/{{model}}.json",
    localrule: True
    script:
        STAGE


rule read_task:
    """Read, split and check a task. This goes first, so that bad data stops a run early."""
    input:
        files=task_files,
        corpora=task_corpora,
    output:
        examples=EXAMPLES,
    priority: 1
    script:
        STAGE
