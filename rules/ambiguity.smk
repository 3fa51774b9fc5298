rule read_domains:
    """Read, audit and balance the ambiguity domains."""
    input:
        files=lambda wildcards: study.files(domains=study.config.ambiguity.domains),
        corpora=study.corpus_folders(domains=study.config.ambiguity.domains),
    output:
        examples=SENTENCES,
    priority: 1
    script:
        STAGE


rule embed_domains:
    """One forward pass over the ambiguity domains, for every layer and pooling."""
    input:
        examples=SENTENCES,
        model=model_record,
        pooling=pooling_files,
    output:
        layers=directory(f"{OUT}/ambiguity/embeddings/{{model}}"),
    resources:
        gpu=1,
    script:
        STAGE


rule probe_domains:
    """The ambiguity probes of one model and pooling, for every layer and domain."""
    input:
        examples=SENTENCES,
        layers=f"{OUT}/ambiguity/embeddings/{{model}}",
    output:
        log_odds=f"{OUT}/ambiguity/probes/{{model}}/{{pooling}}.safetensors",
    resources:
        gpu=1,
    script:
        STAGE


rule fit_domain_baselines:
    """Logistic regression on the words alone, and on the surface, in the probes' own folds."""
    input:
        examples=SENTENCES,
    output:
        baselines=f"{OUT}/ambiguity/baselines.safetensors",
    script:
        STAGE
