rule fit_text_controls:
    """The controls that see only a task's texts, and the groups that all its layers share."""
    input:
        examples=EXAMPLES,
    output:
        text_controls=TEXT_CONTROLS,
    log:
        f"{LOGS}/fit_text_controls/{{task}}.log",
    benchmark:
        f"{BENCHMARKS}/fit_text_controls/{{task}}.tsv"
    conda:
        ENVIRONMENT
    threads: stage("fit_text_controls").threads
    resources:
        mem_mb=stage("fit_text_controls").mem_mb,
        runtime=stage("fit_text_controls").runtime,
    params:
        step=stage("fit_text_controls").step,
    script:
        SCRIPT


rule probe_controls:
    """Linear and MLP probes of one layer, beside those controls."""
    input:
        examples=EXAMPLES,
        text_controls=TEXT_CONTROLS,
        vectors=VECTORS,
        random=random_vectors,
    output:
        controls=f"{SETTING}/controls.parquet",
        probe_scores=f"{SETTING}/probe_scores.parquet",
        linear_probe=f"{SETTING}/linear_probe.safetensors",
    log:
        f"{LOGS}/probe_controls/{EACH}.log",
    benchmark:
        f"{BENCHMARKS}/probe_controls/{EACH}.tsv"
    conda:
        ENVIRONMENT
    threads: stage("probe_controls").threads
    resources:
        gpu=1,
        nodes=1,
        mem_mb=stage("probe_controls").mem_mb,
        runtime=stage("probe_controls").runtime,
    params:
        step=stage("probe_controls").step,
    script:
        SCRIPT


rule find_directions:
    """The directions from each label to each other, in the model's own coordinates."""
    input:
        examples=EXAMPLES,
        vectors=VECTORS,
        linear_probe=f"{SETTING}/linear_probe.safetensors",
    output:
        directions=f"{SETTING}/directions.parquet",
    log:
        f"{LOGS}/find_directions/{EACH}.log",
    benchmark:
        f"{BENCHMARKS}/find_directions/{EACH}.tsv"
    group:
        stage("find_directions").layers
    conda:
        ENVIRONMENT
    threads: stage("find_directions").threads
    resources:
        in_turn=1,
        mem_mb=stage("find_directions").mem_mb,
        runtime=stage("find_directions").runtime,
    params:
        step=stage("find_directions").step,
    script:
        SCRIPT
