rule read_domains:
    """Read, audit and balance the ambiguity domains."""
    input:
        files=lambda wildcards: study.files(domains=study.config.ambiguity.domains),
        corpora=study.corpus_folders(domains=study.config.ambiguity.domains),
    output:
        examples=SENTENCES,
    log:
        f"{LOGS}/read_domains.log",
    benchmark:
        f"{BENCHMARKS}/read_domains.tsv"
    priority: 1
    conda:
        ENVIRONMENT
    threads: stage("read_domains").threads
    resources:
        mem_mb=stage("read_domains").mem_mb,
        runtime=stage("read_domains").runtime,
    params:
        step=stage("read_domains").step,
    script:
        SCRIPT


rule embed_domains:
    """One forward pass over the ambiguity domains, for every layer and pooling."""
    input:
        examples=SENTENCES,
        model=model_record,
        pooling=pooling_files,
    output:
        layers=directory(f"{OUT}/ambiguity/embeddings/{{model}}"),
    log:
        f"{LOGS}/embed_domains/{{model}}.log",
    benchmark:
        f"{BENCHMARKS}/embed_domains/{{model}}.tsv"
    conda:
        ENVIRONMENT
    threads: stage("embed_domains").threads
    resources:
        gpu=1,
        nodes=1,
        mem_mb=stage("embed_domains").mem_mb,
        runtime=stage("embed_domains").runtime,
    params:
        step=stage("embed_domains").step,
    script:
        SCRIPT


rule probe_domains:
    """The ambiguity probes of one model and pooling, for every layer and domain."""
    input:
        examples=SENTENCES,
        layers=f"{OUT}/ambiguity/embeddings/{{model}}",
    output:
        log_odds=f"{OUT}/ambiguity/probes/{{model}}/{{pooling}}.safetensors",
    log:
        f"{LOGS}/probe_domains/{{model}}/{{pooling}}.log",
    benchmark:
        f"{BENCHMARKS}/probe_domains/{{model}}/{{pooling}}.tsv"
    conda:
        ENVIRONMENT
    threads: stage("probe_domains").threads
    resources:
        gpu=1,
        nodes=1,
        mem_mb=stage("probe_domains").mem_mb,
        runtime=stage("probe_domains").runtime,
    params:
        step=stage("probe_domains").step,
    script:
        SCRIPT


rule fit_domain_baselines:
    """Logistic regression on the words alone, and on the surface, in the probes' own folds."""
    input:
        examples=SENTENCES,
    output:
        baselines=f"{OUT}/ambiguity/baselines.safetensors",
    log:
        f"{LOGS}/fit_domain_baselines.log",
    benchmark:
        f"{BENCHMARKS}/fit_domain_baselines.tsv"
    conda:
        ENVIRONMENT
    threads: stage("fit_domain_baselines").threads
    resources:
        mem_mb=stage("fit_domain_baselines").mem_mb,
        runtime=stage("fit_domain_baselines").runtime,
    params:
        step=stage("fit_domain_baselines").step,
    script:
        SCRIPT
