rule fetch_corpus:
    """Take a public corpus from METAPROBE_DATA, or download it."""
    output:
        corpus=directory(f"{OUT}/corpora/{{corpus}}"),
    log:
        f"{LOGS}/fetch_corpus/{{corpus}}.log",
    benchmark:
        f"{BENCHMARKS}/fetch_corpus/{{corpus}}.tsv"
    priority: 2
    localrule: True
    conda:
        ENVIRONMENT
    threads: stage("fetch_corpus").threads
    resources:
        mem_mb=stage("fetch_corpus").mem_mb,
        runtime=stage("fetch_corpus").runtime,
    params:
        step=stage("fetch_corpus").step,
    script:
        SCRIPT


rule fetch_model:
    """Download a model, so that compute nodes need no network."""
    input:
        files=model_files,
    output:
        model=f"{OUT}/models/{{model}}.json",
    log:
        f"{LOGS}/fetch_model/{{model}}.log",
    benchmark:
        f"{BENCHMARKS}/fetch_model/{{model}}.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    threads: stage("fetch_model").threads
    resources:
        mem_mb=stage("fetch_model").mem_mb,
        runtime=stage("fetch_model").runtime,
    params:
        step=stage("fetch_model").step,
    script:
        SCRIPT


rule read_task:
    """Read, split and check a task. This goes first, so that bad data stops a run early."""
    input:
        files=task_files,
        corpora=task_corpora,
    output:
        examples=EXAMPLES,
    log:
        f"{LOGS}/read_task/{{task}}.log",
    benchmark:
        f"{BENCHMARKS}/read_task/{{task}}.tsv"
    priority: 1
    conda:
        ENVIRONMENT
    threads: stage("read_task").threads
    resources:
        mem_mb=stage("read_task").mem_mb,
        runtime=stage("read_task").runtime,
    params:
        step=stage("read_task").step,
    script:
        SCRIPT
