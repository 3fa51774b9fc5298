rule probe_controls:
    """Linear and MLP probes, with their baselines and controls."""
    input:
        examples=EXAMPLES,
        vectors=VECTORS,
        random=random_vectors,
    output:
        controls=f"{SETTING}/controls.parquet",
    log:
        f"{OUT}/logs/probe_controls/{KEY}.log",
    benchmark:
        f"{OUT}/benchmarks/probe_controls/{KEY}.tsv"
    conda:
        ENV
    threads: threads_for("probe_controls")
    resources:
        gpu=1,
        mem_mb=memory("probe_controls"),
        runtime=minutes("probe_controls"),
    params:
        settings=settings("probe_controls"),
    script:
        "../workflow/scripts/probe_controls.py"


rule probe_domains:
    """The ambiguity probes of one model and pooling, for every layer and domain."""
    input:
        examples=SENTENCES,
        layers=domains_pass,
    output:
        log_odds=f"{OUT}/ambiguity/probes/{{model}}/{{pooling}}.safetensors",
    log:
        f"{OUT}/logs/probe_domains/{{model}}/{{pooling}}.log",
    benchmark:
        f"{OUT}/benchmarks/probe_domains/{{model}}/{{pooling}}.tsv"
    conda:
        ENV
    threads: threads_for("probe_domains")
    resources:
        gpu=1,
        mem_mb=memory("probe_domains"),
        runtime=minutes("probe_domains"),
    params:
        settings=settings("probe_domains"),
    script:
        "../workflow/scripts/probe_domains.py"
