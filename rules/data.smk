rule fetch_corpus:
    """Take a public corpus from METAPROBE_DATA, or download it."""
    output:
        corpus=directory(f"{OUT}/corpora/{{corpus}}"),
    log:
        f"{OUT}/logs/fetch_corpus/{{corpus}}.log",
    priority: 2
    localrule: True
    conda:
        ENV
    threads: 1
    resources:
        mem_mb=memory("fetch_corpus"),
        runtime=minutes("fetch_corpus"),
    params:
        settings=settings("fetch_corpus"),
    script:
        "../workflow/scripts/fetch_corpus.py"


rule fetch_model:
    """Download a model, so that compute nodes need no network."""
    input:
        files=model_files,
    output:
        model=f"{OUT}/models/{{model}}.json",
    log:
        f"{OUT}/logs/fetch_model/{{model}}.log",
    localrule: True
    conda:
        ENV
    threads: 1
    resources:
        mem_mb=memory("fetch_model"),
        runtime=minutes("fetch_model"),
    params:
        settings=settings("fetch_model"),
    script:
        "../workflow/scripts/fetch_model.py"


rule read_task:
    """Read, split and check a task. This goes first, so that bad data stops a run early."""
    input:
        files=task_files,
        corpora=task_corpora,
    output:
        examples=EXAMPLES,
    log:
        f"{OUT}/logs/read_task/{{task}}.log",
    priority: 1
    conda:
        ENV
    threads: 1
    resources:
        mem_mb=memory("read_task"),
        runtime=minutes("read_task"),
    params:
        settings=settings("read_task"),
    script:
        "../workflow/scripts/read_task.py"


rule read_domains:
    """Read, audit and balance the ambiguity domains."""
    input:
        files=domain_files,
        corpora=corpus_folders(domains=study.config.ambiguity.domains),
    output:
        examples=SENTENCES,
    log:
        f"{OUT}/logs/read_domains.log",
    priority: 1
    conda:
        ENV
    threads: 1
    resources:
        mem_mb=memory("read_domains"),
        runtime=minutes("read_domains"),
    params:
        settings=settings("read_domains"),
    script:
        "../workflow/scripts/read_domains.py"
